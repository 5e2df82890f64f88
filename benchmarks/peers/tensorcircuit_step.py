"""A QCNN step in TensorCircuit-NG: MPS inputs, a searched cotengra path, jit and vmap."""

import itertools
import json
import sys
import time

import cotengra
import jax
import jax.numpy as jnp
import numpy as np
import tensorcircuit as tc
import tensornetwork as tn

job, arrays = json.loads(sys.argv[1]), np.load("job.npz")
tc.set_backend("jax")
tc.set_dtype("complex128")
search = cotengra.ReusableHyperOptimizer(
    methods=["greedy", "kahypar"],
    minimize="combo",
    max_repeats=48,
    reconf_opts={},
    parallel=False,
)
tc.set_contractor("custom", optimizer=search, preprocessing=True)
GENERATORS = arrays["generators"]


def gates_of(angles: jax.Array) -> jax.Array:
    def rotate(gates: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        half, pauli = step[0][:, None, None] / 2, step[1]
        return (jnp.cos(half) * jnp.eye(4) - 1j * jnp.sin(half) * pauli) @ gates, None

    start = jnp.tile(jnp.eye(4, dtype=complex), (len(angles), 1, 1))
    return jax.lax.scan(rotate, start, (angles.T, GENERATORS))[0]


def chance_of_one(gates: jax.Array, tensors: list[jax.Array]) -> jax.Array:
    nodes = [tn.Node(tensor) for tensor in tensors]
    for left, right in itertools.pairwise(nodes):
        left[2] ^ right[0]
    # The window's outer bonds are two further wires, which no gate touches.
    edges = [*(node[1] for node in nodes), nodes[0][0], nodes[-1][2]]
    circuit = tc.Circuit(len(edges), mps_inputs=tc.quantum.QuVector(edges))
    for gate, wires in zip(gates, job["wires"], strict=True):
        circuit.any(*wires, unitary=gate.reshape(2, 2, 2, 2))
    return (1 - circuit.expectation((tc.gates.z(), [job["readout"]]), reuse=False).real) / 2


@jax.jit
@jax.value_and_grad
def batch_loss(angles: jax.Array, tensors: list[jax.Array], labels: jax.Array) -> jax.Array:
    chances = jax.vmap(chance_of_one, (None, 0))(gates_of(angles), tensors)
    return jnp.sum((chances - labels) ** 2)


labels, angles = arrays["labels"], jnp.array(arrays["angles"])
sites = [arrays[f"site{site}"].astype(complex) for site in range(job["width"])]
parts = [slice(first, first + job["batch"]) for first in range(0, len(labels), job["batch"])]
batches = [([jnp.array(site[part]) for site in sites], labels[part]) for part in parts]

start = time.perf_counter()
jax.block_until_ready(batch_loss(angles, *batches[0]))
set_up, times = time.perf_counter() - start, []
while len(times) < 3 and sum(times) < 10:
    start = time.perf_counter()
    results = [jax.block_until_ready(batch_loss(angles, *batch)) for batch in batches]
    times.append(time.perf_counter() - start)
loss, gradient = (np.sum(side, axis=0) / len(labels) for side in zip(*results, strict=True))
found = {"loss": float(loss), "gradient": gradient.ravel().tolist()}
print(json.dumps({"set_up": set_up, "seconds": min(times), **found}))
