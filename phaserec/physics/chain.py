"""A model on a finite chain: everything that fixes a ground state except the parameters."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from phaserec.core.errors import InputError, unknown_name
from phaserec.core.seeds import digest
from phaserec.physics import fermions
from phaserec.physics.gaussian_mps import SchmidtBases, schmidt_bases
from phaserec.physics.grids import Grid
from phaserec.physics.hamiltonian import Boundary, GroundState, Hamiltonian, Model, Point
from phaserec.states.ensemble import Ensemble
from phaserec.states.pools import AbsentPool

MAX_SITES = 2048
DEFAULT_CUTOFF = 1e-12
# Part of every cache key: raise it whenever a solver's output changes.
SOLVER_VERSION = 1
_BOUNDARIES: dict[str, Boundary] = {"open": "open", "periodic": "periodic"}


@dataclass(frozen=True)
class Chain:
    model: Model
    sites: int
    boundary: Boundary = "open"
    cutoff: float = DEFAULT_CUTOFF

    def __post_init__(self) -> None:
        if not isinstance(self.sites, int | np.integer) or not 2 <= self.sites <= MAX_SITES:
            raise InputError(
                f"sites must be a whole number from 2 to {MAX_SITES}, got {self.sites}"
            )
        if self.boundary.lower() not in _BOUNDARIES:
            raise unknown_name("boundary", self.boundary, _BOUNDARIES)
        object.__setattr__(self, "boundary", _BOUNDARIES[self.boundary.lower()])
        object.__setattr__(self, "sites", int(self.sites))
        if not 1e-16 <= self.cutoff <= 1e-3:
            raise InputError(f"cutoff must be from 1e-16 to 1e-3, got {self.cutoff}")
        longest = max(len(term.paulis) for term in self.model.terms)
        if self.sites < longest:
            raise InputError(f"{self.model.name} needs at least {longest} sites, got {self.sites}")

    @property
    def key(self) -> str:
        terms = [astuple(term) for term in self.model.terms]
        return digest(terms, self.sites, self.boundary, self.cutoff, SOLVER_VERSION)

    @property
    def description(self) -> dict[str, Any]:
        return {
            "model": self.model.name,
            "boundary": self.boundary,
            "hamiltonian": self.model.formula,
            "cutoff": self.cutoff,
            "solver": "free fermions",
            "symmetry": "prod Z_i",
        }

    def outline(self, grid: Grid) -> Ensemble:
        """Return the grid's labels, weights and parameters, without solving anything."""
        return Ensemble.from_pool(
            AbsentPool(len(grid), self.sites),
            [self.model.label(point) for point in grid.points()],
            grid.weights,
            self.model.phases,
            grid.columns,
            description={**self.description, "distribution": grid.text},
        )

    def hamiltonian(self, point: Point) -> Hamiltonian:
        return Hamiltonian(self.model.terms, point, self.sites, self.boundary)

    def solve(self, point: Point) -> GroundState:
        return fermions.solve_free(self.hamiltonian(point), self.cutoff)

    def exact_ground_level(self, point: Point) -> tuple[float, int]:
        """Return the ground state's energy and parity."""
        state = fermions.gaussian_ground_state(self.hamiltonian(point))
        return state.energy, state.parity

    def seconds_per_state(self) -> float:
        """A rough cost, used only to cut work into pieces."""
        return (2e-4 if self.boundary == "periodic" else 1e-4) * self.sites + 1e-9 * self.sites**3

    def peak_bytes(self, points: Sequence[Point]) -> float:
        """Return the memory that the largest state needs: that of the least gap."""
        return self._bases(self._by_gap(points)[0]).peak_bytes

    def total_bytes(self, points: Sequence[Point]) -> float:
        """Return the size of all the states, judged by one of middling gap."""
        by_gap = self._by_gap(points)
        return len(points) * self._bases(by_gap[len(by_gap) // 2]).tensor_bytes

    def _by_gap(self, points: Sequence[Point]) -> list[Hamiltonian]:
        sample = points[:: max(1, len(points) // 4096)]
        return sorted(map(self.hamiltonian, sample), key=fermions.bulk_gap)

    def _bases(self, hamiltonian: Hamiltonian) -> SchmidtBases:
        return schmidt_bases(fermions.gaussian_ground_state(hamiltonian).correlations, self.cutoff)
