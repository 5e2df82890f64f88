"""A full-depth QCNN whose every level acts on separate blocks of eight qubits."""

import functools
from dataclasses import dataclass

import numpy as np

from phaserec.circuits.circuit import Circuit
from phaserec.core.errors import InputError

BLOCK = 8
HALF = BLOCK // 2
KEPT = 2  # of each half

_ROUND = ((0, 1), (2, 3), (1, 2))


def block_gates(rounds: int) -> list[tuple[int, int]]:
    """Return a block's gates: one that joins its halves, and then each half's brickwork."""
    brickwork = [(a + start, b + start) for start in (0, HALF) for a, b in _ROUND * rounds]
    return [(HALF - 1, HALF), *brickwork]


@dataclass(frozen=True)
class BlockLayout:
    circuit: Circuit
    levels: tuple[int, ...]  # of each gate
    places: tuple[int, ...]  # of each gate, in its block

    @property
    def depth(self) -> int:
        return self.levels[-1] + 1

    @property
    def slots(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of each gate in an array with the axes (level, place)."""
        return np.array(self.levels), np.array(self.places)

    def first_level(self) -> "BlockLayout":
        """Return the first level alone, with its survivors left unmeasured."""
        width, gates = self.circuit.width, self.levels.count(0)
        survivors = tuple(_survivors(list(range(width))))
        circuit = Circuit(width, self.circuit.wires[:gates], survivors, 0)
        return BlockLayout(circuit, self.levels[:gates], self.places[:gates])


@functools.lru_cache(32)
def block_layout(sites: int, classes: int, rounds: int) -> BlockLayout:
    """Return the circuit that halves a chain until two qubits are left, and reads them.

    A block that the chain's end cuts short has the gates that fit.

    >>> layout = block_layout(1024, classes=2, rounds=3)
    >>> layout.depth, len(layout.circuit.wires)
    (10, 4855)
    """
    if sites < KEPT:
        raise InputError(f"{sites} sites are too few to pool")
    if classes > 2**KEPT:
        raise InputError(f"a deep-qcnn tells at most {2**KEPT} classes apart, got {classes}")
    gates, remaining, level = [], list(range(sites)), 0
    while len(remaining) > KEPT:
        for start in range(0, len(remaining), BLOCK):
            block = remaining[start : start + BLOCK]
            gates += [
                ((block[first], block[second]), level, place)
                for place, (first, second) in enumerate(block_gates(rounds))
                if second < len(block)
            ]
        remaining, level = _survivors(remaining), level + 1
    wires, levels, places = zip(*gates, ((0, 1), level, 1), strict=True)
    readout = (0,) if classes <= 2 else (0, 1)
    return BlockLayout(Circuit(sites, wires, readout, classes), levels, places)


def _survivors(wires: list[int]) -> list[int]:
    return [wire for place, wire in enumerate(wires) if place % HALF < KEPT]
