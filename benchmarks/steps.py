"""One loss and gradient of a QCNN with general gates, in 64 bits, on every core.

The peer gets the light cone only, at the least bond dimension that keeps probabilities to 1e-6.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import phaserec
from measuring import median_seconds, peer, seconds, timed
from phaserec.circuits.gates import pauli_matrix
from phaserec.states.mps import zero_padded

# Sites, depth, and the peer's batch, small enough to stay in memory.
SHAPES = ((16, 4, 16), (128, 3, 16), (32, 5, 4))
PEER_STATES = 64
LEARNER = phaserec.Qcnn(loss="squared", spread=0.3)


def truncated(state: phaserec.Mps, bond: int, span: range) -> phaserec.Mps:
    tensors = state.schmidt_form(0)[0].tensors
    cut = phaserec.Mps(tuple(tensor[:bond, :, :bond] for tensor in tensors))
    window = cut.window(span.start, span.stop)
    return phaserec.Mps((window.tensors[0] / window.norm(), *window.tensors[1:]))


def least_bond(states: phaserec.Ensemble, classifier: Any, span: range) -> int:
    """Judge by the four most entangled states."""
    hardest = sorted(states, key=lambda state: max(state.bond_dims))[-4:]
    exact = classifier.predict(phaserec.Ensemble.from_mps(hardest)).probabilities
    for bond in range(8, 64, 2):
        cut = [truncated(state, bond, range(state.sites)) for state in hardest]
        found = classifier.predict(phaserec.Ensemble.from_mps(cut)).probabilities
        if np.abs(found - exact).max() <= 1e-6:
            break
    return bond


def time_peer(states: phaserec.Ensemble, learner: phaserec.Qcnn, batch: int) -> dict[str, Any]:
    layout = learner.layout(states.sites, 2)
    angles = learner.initial_angles(layout, 0)
    bond = least_bond(states, learner.classifier(layout, angles), layout.seen())
    windows = [truncated(state, bond, layout.seen()).tensors for state in states]
    stacks = {}
    for site, tensors in enumerate(zip(*windows, strict=True)):
        shape = np.max([tensor.shape for tensor in tensors], axis=0)
        stacks[f"site{site}"] = np.array([zero_padded(tensor, shape) for tensor in tensors])
    generators = np.array([pauli_matrix(letters) for letters in learner.generators])
    np.savez("job.npz", angles=angles, labels=states.labels, generators=generators, **stacks)
    circuit = layout.circuit
    job = {"wires": circuit.wires, "readout": circuit.readout[0], "width": circuit.width}
    return {
        "bond": bond,
        **peer("tensorcircuit", "tensorcircuit_step.py", False, 900, batch=batch, **job),
    }


def rows() -> Iterator[dict[str, Any]]:
    for sites, depth, batch in SHAPES:
        learner = LEARNER.changed(depth=depth)
        angles = learner.initial_angles(learner.layout(sites, 2), 0).ravel()
        for count in (PEER_STATES, 1024):
            fields = {"h": {"start": 0, "stop": 2, "draws": count, "seed": 11}}
            states = phaserec.generate("ising", sites, fields)
            set_up, objective = timed(partial(learner.objective, states))
            first, (loss, gradient) = timed(partial(objective, angles, 0))
            ours = median_seconds(partial(objective, angles, 0), 9)
            if count == PEER_STATES:
                theirs = time_peer(states, learner, batch)
                apart = max(abs(loss - theirs["loss"]), np.abs(gradient - theirs["gradient"]).max())
            scaled = theirs["seconds"] * count / PEER_STATES
            yield {
                "L, depth": f"{sites}, {depth}",
                "states": count,
                "set-up": seconds(set_up + first),
                "step": seconds(ours),
                "peer's set-up": seconds(theirs["set_up"]),
                "peer's step": f"{seconds(scaled)} (χ {theirs['bond']})",
                "ratio": f"{scaled / ours:.0f}×",
                "loss and gradient apart": f"{apart:.0e}" if count == PEER_STATES else "",
            }
