"""Ground states for a grid of parameters, through the cache."""

import math
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phaserec.core.cache import cache_folder
from phaserec.core.errors import TooLargeError
from phaserec.core.files import PathLike, check_output
from phaserec.core.progress import progress, say
from phaserec.core.resources import allowed_cpus, allowed_memory, format_bytes, one_blas_thread
from phaserec.physics.chain import DEFAULT_CUTOFF, Chain
from phaserec.physics.fermions import require_state_memory
from phaserec.physics.grids import Grid, make_grid
from phaserec.physics.hamiltonian import Point
from phaserec.states.ensemble import Ensemble
from phaserec.storage.datasets import load_dataset, save_dataset
from phaserec.storage.state_cache import StateCache
from phaserec.studies.chains import ChainKeys
from phaserec.studies.parts import Part

# Less work than this is done sooner than workers could start.
_SECONDS_FOR_WORKERS = 1.5
# Less work than this cannot fill a disk, so it is not worth sizing first.
_SECONDS_FOR_SIZING = 10
_MAX_PIECES = 64


def generate(
    model: str,
    sites: int,
    parameters: Mapping[str, Any],
    boundary: str = "open",
    cutoff: float = DEFAULT_CUTOFF,
    output: PathLike | None = None,
    force: bool = False,
    workers: int | None = None,
    **keys: Any,
) -> Ensemble:
    """Return the ground states of a model on a grid, and write them to `output` if it is given.

    Each parameter takes a number, a list, or text such as "0:2:101". Only the states that the
    cache lacks are computed. Schmidt weights below `cutoff` times the largest are dropped.
    `keys` are the others of a [data] table: `terms`, `extra_terms`, `phases`, `solver`, `max_bond`.

    >>> generate("ising", 10, {"h": [1.0]}).properties["energy"].round(9)
    array([-12.38149])
    """
    chain, grid = chain_and_grid(model, sites, parameters, boundary=boundary, cutoff=cutoff, **keys)
    if output is not None:
        check_output(output, force)
    states = ground_states(chain, grid, workers)
    if output is None:
        return states
    save_dataset(states, output, force)
    return load_dataset(output)


def generate_part(part: Part, *arguments: Any, workers: int | None = None, **options: Any) -> int:
    """Put one part of `generate`'s grid in the cache, and return how many states were new."""
    chain, grid = chain_and_grid(*arguments, **options)
    return fill_cache(StateCache(cache_folder(), chain), part.every_nth(grid.points()), workers)


def chain_and_grid(
    model: str, sites: int, parameters: Mapping[str, Any], **keys: Any
) -> tuple[Chain, Grid]:
    chain = ChainKeys(model=model, sites=sites, **keys).chain()
    return chain, make_grid(parameters, chain.model.parameters)


def ground_states(chain: Chain, grid: Grid, workers: int | None = None) -> Ensemble:
    cache = StateCache(cache_folder(), chain)
    fill_cache(cache, grid.points(), workers)
    return cache.ensemble(grid)


def fill_cache(cache: StateCache, points: Sequence[Point], workers: int | None = None) -> int:
    missing = cache.missing(points)
    if not missing:
        return 0
    if cached := len({tuple(point.values()) for point in points}) - len(missing):
        say(f"{cached} states are in the cache; computing {len(missing)}")
    seconds = len(missing) * cache.chain.solver.seconds_per_state
    workers = min(workers or allowed_cpus(), len(missing)) if seconds > _SECONDS_FOR_WORKERS else 1
    with one_blas_thread():
        if seconds > _SECONDS_FOR_SIZING and len(missing) > 2:
            peak = cache.chain.solver.peak_bytes(missing)
            require_state_memory(peak, cache.chain.sites)
            _require_disk(cache.chain.solver.total_bytes(missing), cache.root, len(missing))
            workers = max(1, min(workers, int(allowed_memory() / 2 / peak)))
        rounds = min(
            _MAX_PIECES, math.ceil(seconds / workers), math.ceil(len(missing) / workers / 8)
        )
        count = workers * rounds
        pieces = [(cache.root, cache.chain, missing[first::count]) for first in range(count)]
        with progress("ground states", len(missing)) as advance:
            if workers > 1:
                from phaserec.core.workers import map_in_workers

                finished = map_in_workers(_fill, pieces, workers)
            else:
                finished = (_fill(piece) for piece in pieces)
            for solved in finished:
                advance(solved)
    return len(missing)


def _fill(piece: tuple[Path, Chain, list[Point]]) -> int:
    root, chain, points = piece
    StateCache(root, chain).fill(points)
    return len(points)


def _require_disk(needed: float, folder: Path, states: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise TooLargeError(
            f"these {states} states take about {format_bytes(needed)} and {folder} has "
            f"{format_bytes(free)} free; use fewer points or sites, a larger cutoff, or move "
            "the cache with PHASEREC_CACHE"
        )
