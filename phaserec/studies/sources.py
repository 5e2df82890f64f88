"""Where a study's states come from."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phaserec.core.cache import cache_folder
from phaserec.core.errors import InputError, unknown_name
from phaserec.core.seeds import array_digest, digest, file_digest
from phaserec.core.settings import Settings
from phaserec.physics.chain import DEFAULT_CUTOFF, Chain
from phaserec.physics.grids import Grid, make_grid
from phaserec.physics.models import find_model
from phaserec.states.ensemble import Ensemble
from phaserec.storage.datasets import load_dataset
from phaserec.storage.state_cache import StateCache


class Source(ABC):
    """Two sources with one key give the same states."""

    key: str

    @abstractmethod
    def load(self) -> Ensemble: ...

    def outline(self) -> Ensemble:
        """Return the labels and sizes, cheaply, so that a study is checked before it starts."""
        return loaded(self)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.key == other.key


@functools.lru_cache(maxsize=2)
def loaded(source: Source) -> Ensemble:
    """Load once in each worker, so that its fits share the tables made from the states."""
    return source.load()


@dataclass(eq=False)
class GroundStates(Source):
    chain: Chain
    grid: Grid

    def __post_init__(self) -> None:
        outline = self.outline()
        arrays = (*self.grid.columns.values(), outline.weights, outline.labels)
        self.key = digest(self.chain.key, array_digest(*arrays), outline.class_names)

    def outline(self) -> Ensemble:
        return self.chain.outline(self.grid)

    def cache(self) -> StateCache:
        return StateCache(cache_folder(), self.chain)

    def load(self) -> Ensemble:
        return self.cache().ensemble(self.grid)


@dataclass(eq=False)
class DatasetFile(Source):
    path: Path

    def __post_init__(self) -> None:
        self.load()
        self.key = file_digest(self.path)

    def load(self) -> Ensemble:
        return load_dataset(self.path)

    def outline(self) -> Ensemble:
        return self.load()


class _ChainTable(Settings):
    model: str
    sites: int
    boundary: str = "open"
    cutoff: float = DEFAULT_CUTOFF


def source_keys(table: Mapping[str, Any]) -> list[str]:
    """Return the keys that this kind of [data] table accepts."""
    if "file" in table:
        return ["file"]
    if "model" not in table:
        for key in table:
            if (error := unknown_name("key", key, ["model", "file"])) and "did you" in str(error):
                raise error
        raise InputError('give a model, such as model = "ising", or a file')
    parameters = find_model(str(table["model"])).parameters
    return [*_ChainTable.model_fields, *(name.lower() for name in parameters)]


def make_source(table: Mapping[str, Any]) -> Source:
    known = source_keys(table)
    for key in table:
        if key not in known:
            raise unknown_name("key", key, known)
    if "file" in table:
        return DatasetFile(Path(table["file"]))
    settings = _ChainTable(**{k: v for k, v in table.items() if k in _ChainTable.model_fields})
    boundary: Any = settings.boundary
    chain = Chain(find_model(settings.model), settings.sites, boundary, settings.cutoff)
    values = {key: value for key, value in table.items() if key not in _ChainTable.model_fields}
    return GroundStates(chain, make_grid(values, chain.model.parameters))
