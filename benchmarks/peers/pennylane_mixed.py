"""A model file's circuit, or the ZZ map, with noise on PennyLane's default.mixed."""

import itertools
import json
import sys

import numpy as np
import pennylane as qml

job, arrays = json.loads(sys.argv[1]), np.load("job.npz")
P, CHANNEL = job["noise"], job["channel"]


def depolarise(wires: list[int]) -> None:
    """PennyLane's p is the chance of an error that is not I: ours times 1 - 1 / d^2."""
    if len(wires) == 1:
        qml.DepolarizingChannel(0.75 * P, wires)
        return
    size = 2 ** len(wires)
    jumps = np.eye(size**2).reshape(-1, size, size)  # every |i><j|
    qml.QubitChannel([np.sqrt(1 - P) * np.eye(size), *np.sqrt(P / size) * jumps], wires)


def after_gate(wires: list[int]) -> None:
    if CHANNEL == "depolarising":
        depolarise(wires)
    for wire in wires:
        if CHANNEL == "dephasing":
            qml.PhaseFlip(P / 2, wire)
        if CHANNEL == "damping":
            qml.AmplitudeDamping(P, wire)


def model(vector: np.ndarray) -> object:
    qml.StatePrep(vector, range(qubits))
    gates = list(
        zip(arrays["gate_layer"], arrays["gate"], arrays["gate_wires"].tolist(), strict=True)
    )
    for number, layer in itertools.groupby(gates, key=lambda gate: gate[0]):
        for _, gate, wires in layer:
            qml.QubitUnitary(gate, wires)
            after_gate(wires)
        if CHANNEL == "global":
            # The wires that no later gate touches are traced out, so they need no Kraus operators.
            later = [wires for other, _, wires in gates if other > number]
            depolarise(sorted({*readout, *itertools.chain(*later)}))
    for wire in readout:
        qml.BitFlip(job["readout_error"], wire)
    return qml.probs(readout)


def zz_map(x: np.ndarray) -> object:
    for _ in range(job["layers"]):
        for j in range(qubits):
            qml.Hadamard(j)
            qml.RZ(-2 * x[j], j)
            after_gate([j])
        for j, k in itertools.pairwise([*range(qubits), 0]):
            qml.IsingZZ(-2 * (np.pi - x[j]) * (np.pi - x[k]), [j, k])
            after_gate([j, k])
        if CHANNEL == "global":
            depolarise(list(range(qubits)))
    return qml.state()


if job["circuit"] == "model":
    qubits, readout = arrays["vectors"].shape[1].bit_length() - 1, arrays["readout_wires"].tolist()
    circuit = qml.QNode(model, qml.device("default.mixed", wires=qubits))
    answer = np.array([circuit(vector) for vector in arrays["vectors"]])
else:
    qubits = arrays["angles"].shape[1]
    circuit = qml.QNode(zz_map, qml.device("default.mixed", wires=qubits))
    states = np.array([circuit(x) for x in arrays["angles"]])
    answer = np.array([states.real, states.imag])
print(json.dumps(answer.tolist()))
