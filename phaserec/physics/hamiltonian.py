"""Hamiltonians as sums of Pauli strings with named parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from phaserec.states.mps import Mps

Boundary = Literal["open", "periodic"]
Point = Mapping[str, float]
PauliString = dict[int, str]


@dataclass(frozen=True)
class Term:
    """`coefficient * parameter * paulis`, summed over every position in the chain."""

    paulis: str
    coefficient: float = 1.0
    parameter: str | None = None

    def strength(self, point: Point) -> float:
        return self.coefficient * (point[self.parameter] if self.parameter else 1.0)

    def starts(self, sites: int, boundary: Boundary) -> np.ndarray:
        return np.arange(sites if boundary == "periodic" else max(sites - len(self.paulis) + 1, 0))

    def __str__(self) -> str:
        size = "" if abs(self.coefficient) == 1 else f"{abs(self.coefficient)!r} "
        letters = " ".join(
            f"{letter}_i" if offset == 0 else f"{letter}_{{i+{offset}}}"
            for offset, letter in enumerate(self.paulis)
            if letter != "I"
        )
        parameter = f"{self.parameter} " if self.parameter else ""
        return f"{'-' if self.coefficient < 0 else '+'} {size}{parameter}sum {letters}"


@dataclass(frozen=True)
class Model:
    """A family of Hamiltonians, and the phase of the infinite chain at each of its points."""

    name: str
    terms: tuple[Term, ...]
    phases: tuple[str, ...]
    label: Callable[[Point], int]

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.parameter for term in self.terms if term.parameter))

    @property
    def formula(self) -> str:
        return " ".join(map(str, self.terms)).removeprefix("+ ")


@dataclass(frozen=True)
class Hamiltonian:
    """One point of a model on a finite chain."""

    terms: tuple[Term, ...]
    point: Point
    sites: int
    boundary: Boundary

    def strings(self) -> list[tuple[float, PauliString]]:
        return [
            (term.strength(self.point), _placed(term.paulis, start, self.sites))
            for term in self.terms
            for start in term.starts(self.sites, self.boundary).tolist()
        ]

    def scale(self) -> float:
        """Return a bound on the size of any energy."""
        return sum(abs(term.strength(self.point)) for term in self.terms) * self.sites

    def energy(self, state: Mps) -> float:
        strengths, strings = zip(*self.strings(), strict=True)
        return float(np.dot(strengths, state.expectations(strings)))


@dataclass(frozen=True)
class GroundState:
    """A state with the evidence for trusting it."""

    mps: Mps
    energy: float
    sector: int  # the eigenvalue of the parity operator
    discarded_weight: float  # summed over the bonds

    def evidence(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if name != "mps"}


def _placed(paulis: str, start: int, sites: int) -> PauliString:
    return {(start + n) % sites: letter for n, letter in enumerate(paulis) if letter != "I"}
