"""The states that are left after each level of a trained circuit."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from phaserec.circuits.circuit import Circuit
from phaserec.circuits.layouts import Layout
from phaserec.contraction import engine
from phaserec.contraction.compiling import exact_arithmetic
from phaserec.core.resources import require_memory
from phaserec.states.ensemble import Ensemble
from phaserec.states.mps import PAULI
from phaserec.states.pools import DensePool

MAX_POOLED_QUBITS = 8


def pooled_states(
    layout: Layout, channel: engine.Channel, states: Ensemble
) -> Iterator[tuple[int, Ensemble]]:
    """Yield each level that leaves few enough qubits to form their density matrices, with those."""
    circuit, pool = layout.circuit, states.pool.window(layout.seen(states.sites))
    for level in range(1, layout.depth + 1):
        kept = layout.kept_after(level)
        if len(kept) > MAX_POOLED_QUBITS:
            continue
        gates = sum(layer < 2 * level for layer in layout.layers)
        start = Circuit(circuit.width, circuit.wires[:gates], kept, classes=0)
        unmeasured = engine.Channel(np.asarray(channel.transfers)[:gates], np.zeros(0))
        with exact_arithmetic():
            values = engine.evaluate(start, unmeasured, pool, states.indices)
        require_memory(4 * values.nbytes, f"the states after level {level}", "use fewer states")
        matrices = DensePool(_from_paulis(values))
        yield level, dataclasses.replace(states, pool=matrices, indices=np.arange(len(states)))


def _from_paulis(values: np.ndarray) -> np.ndarray:
    matrices = values.reshape(len(values), -1, 1, 1)
    paulis = np.array(list(PAULI.values())) / 2
    while matrices.shape[1] > 1:
        count, _, size, _ = matrices.shape
        split = matrices.reshape(count, 4, -1, size, size)
        matrices = np.einsum("kpqab,pst->kqasbt", split, paulis, optimize=True).reshape(
            count, -1, 2 * size, 2 * size
        )
    return matrices[:, 0]
