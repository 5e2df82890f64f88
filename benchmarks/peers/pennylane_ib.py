"""Re-uploading on the IB Lagrangian in PennyLane: broadcast, backpropagated and under jit."""

import json
import statistics
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml

jax.config.update("jax_enable_x64", True)
job, arrays = json.loads(sys.argv[1]), np.load("job.npz")
QUBITS, LAYERS, BETA = job["qubits"], job["layers"], job["beta"]
data = jnp.array(arrays["features"]), jnp.array(arrays["targets"])


@qml.qnode(qml.device("default.qubit", wires=QUBITS), interface="jax", diff_method="backprop")
def states_of(angles: jax.Array) -> object:
    for layer in range(LAYERS):
        for qubit in range(QUBITS - 1 if layer else 0):
            qml.CZ([qubit, qubit + 1])
        for qubit in range(QUBITS):
            qml.RY(angles[0, layer, qubit], qubit)
            qml.RZ(angles[1, layer, qubit], qubit)
    return qml.state()


@jax.jit
@jax.value_and_grad
def step(flat: jax.Array, features: jax.Array, targets: jax.Array) -> jax.Array:
    weights, biases = jnp.split(flat, [2 * LAYERS * QUBITS * features.shape[1]])
    shape = (2, LAYERS, QUBITS, -1)
    states = states_of(weights.reshape(shape) @ features.T + biases.reshape(shape))
    priors = targets.sum(axis=0)
    laws = jnp.vstack([targets.sum(axis=1), (targets / priors).T])
    values = jnp.linalg.eigvalsh((laws[:, None] * states.T) @ states.conj()).clip(1e-14)
    return jnp.append(1 - BETA, BETA * priors) @ -jnp.sum(values * jnp.log2(values), axis=1)


adam = optax.adam(job["rate"])


@jax.jit
def advance(flat: jax.Array, state: object, gradient: jax.Array) -> tuple[jax.Array, object]:
    update, state = adam.update(gradient, state)
    return flat + update, state


start = time.perf_counter()
flat = jnp.array(arrays["start"])
state = adam.init(flat)
for _ in range(job["steps"]):
    flat, state = advance(flat, state, step(flat, *data)[1])
loss = float(step(flat, *data)[0])
whole, times = time.perf_counter() - start, []
for _ in range(21):
    start = time.perf_counter()
    jax.block_until_ready(step(flat, *data))
    times.append(time.perf_counter() - start)
print(json.dumps({"whole": whole, "step": statistics.median(times), "loss": loss}))
