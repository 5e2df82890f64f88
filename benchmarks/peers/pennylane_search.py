"""The cost of a search's two kinds of work for one drawn circuit, on PennyLane's default.mixed.

States are broadcast and gradients backpropagated. Each circuit is new, so under jit each compiles.
"""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import pennylane as qml

jax.config.update("jax_enable_x64", True)
job, arrays = json.loads(sys.argv[1]), np.load("job.npz")
QUBITS, LAYERS = job["qubits"], job["layers"]
COUPLINGS = job["couplings"] or list(itertools.pairwise(range(QUBITS)))
GATES = {"x": qml.RX, "y": qml.RY, "z": qml.RZ}
PAULIS = [qml.matrix(gate(0)) for gate in (qml.I, qml.X, qml.Y, qml.Z)]
WEIGHTS = job["noise"] / 16 + (1 - job["noise"]) * np.eye(16)[0]
KRAUS = [
    np.sqrt(weight) * np.kron(*pair)
    for weight, pair in zip(WEIGHTS, itertools.product(PAULIS, repeat=2), strict=True)
]
TERMS = job.get("terms", {"IIZ": 1})
OBSERVABLE = qml.dot(TERMS.values(), [qml.pauli.string_to_pauli_word(word) for word in TERMS])
device, stream = qml.device("default.mixed", wires=QUBITS), np.random.default_rng(0)


def drawn_loss(interface: str) -> Callable[[Any], Any]:
    axes = stream.choice(job["rotations"], (LAYERS, QUBITS))
    used = stream.integers(2, size=(LAYERS, len(COUPLINGS)))

    @qml.qnode(device, interface=interface, diff_method="backprop")
    def expectation(angles: Any) -> Any:
        if "terms" in job:
            qml.BasisState(np.array([1, 1, 0, 0]), range(QUBITS))
        else:
            qml.StatePrep(arrays["states"], range(QUBITS))
        for layer in range(LAYERS):
            for qubit, axis in enumerate(axes[layer]):
                if axis != "idle":
                    GATES[axis](angles[layer, qubit], qubit)
                    # PennyLane's p is the chance of an X, a Y or a Z.
                    qml.DepolarizingChannel(0.75 * job["rotation_noise"], qubit)
            for pair in itertools.compress(COUPLINGS, used[layer]):
                qml.CNOT(pair)
                qml.QubitChannel(KRAUS, pair)
        return qml.expval(OBSERVABLE)

    if "terms" in job:
        return expectation
    return lambda angles: qml.math.mean(((1 - expectation(angles)) / 2 - arrays["labels"]) ** 2)


def circuit_seconds(interface: str, differentiate: bool) -> float:
    """Find every supernet's loss and, for a training step, the best one's gradient."""
    weights = stream.normal(size=(job["supernets"], LAYERS, QUBITS))
    start, loss = time.perf_counter(), drawn_loss(interface)
    if interface == "jax":
        function = jax.value_and_grad(loss) if differentiate else loss
        jax.block_until_ready(jax.jit(jax.vmap(function))(weights))
    else:
        best = np.argmin([loss(angles) for angles in weights])
        if differentiate:
            qml.grad(loss)(qml.numpy.array(weights[best]))
    return time.perf_counter() - start


def mean_seconds(interface: str, circuits: int) -> dict[str, float]:
    circuit_seconds(interface, True)
    return {
        name: statistics.mean(circuit_seconds(interface, name == "step") for _ in range(circuits))
        for name in ("step", "ranking")
    }


ways = {"autograd": ("autograd", 4 * job["circuits"]), "jit": ("jax", job["circuits"] // 2)}
print(json.dumps({"ways": {name: mean_seconds(*way) for name, way in ways.items()}}))
