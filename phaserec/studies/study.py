"""A study file, expanded over its sweep and checked before any work starts."""

import functools
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tomli_w

from phaserec.circuits.layouts import describe_sites
from phaserec.core.errors import InputError, TooLargeError, unknown_name
from phaserec.core.seeds import digest
from phaserec.core.settings import located, lower_keys
from phaserec.learning.base import Learner
from phaserec.learning.registry import learner_class
from phaserec.learning.shots import checked_shots, majority_vote
from phaserec.learning.splits import require_samples
from phaserec.studies.identity import learner_identity
from phaserec.studies.plan import Line, Plan, Workload
from phaserec.studies.slurm_settings import SlurmSettings
from phaserec.studies.sources import Source, make_source, source_keys
from phaserec.studies.study_file import StudyFile, StudyLike, read_study

MAX_ROWS = 2_000_000
_NOT_INHERITED_WITH = ("model", "file")


@dataclass(frozen=True)
class Setup:
    """One learner on one source: all that a fit needs beside its samples and repeat."""

    name: str
    data: Source
    test: Source | None
    learner: Learner
    seed: int
    replace: bool

    @functools.cached_property
    def key(self) -> str:
        sources = (self.data.key, self.test and self.test.key)
        return digest(sources, learner_identity(self.learner), self.seed, self.replace)


class Study:
    def __init__(self, study: StudyLike) -> None:
        self.file: StudyFile = read_study(study)
        self.setups: dict[str, Setup] = {}
        self._sources: dict[str, Source] = {}
        with located("study" if isinstance(study, Mapping) else str(study)):
            with located("[slurm]"):
                self.slurm = SlurmSettings(**self.file.slurm)
            self.plan = self._expand()

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(self._sources.values()))

    @property
    def text(self) -> str:
        """The study as TOML that means the same wherever it is kept."""
        return tomli_w.dumps(self.file.model_dump(exclude_unset=True, exclude_none=True))

    def _expand(self) -> Plan:
        learners = self._learner_tables()
        with located("[sweep]"):
            axes = _axes(self.file.sweep)
            samples = sorted(_whole_number(value) for value in axes.pop("samples", []))
            shots = sorted(checked_shots(value) for value in axes.pop("shots", [1, math.inf]))
            if not samples:
                raise InputError("samples is missing; give the states a class, such as [1, 2, 5]")
        self._check_axes(axes, [kind for kind, _ in learners.values()])
        rows = math.prod(map(len, [*axes.values(), learners, samples, shots])) * self.file.repeats
        if rows > MAX_ROWS:
            raise TooLargeError(f"the study has {rows:,} rows; the limit is {MAX_ROWS:,}")
        lines = [
            self._line(name, kind, settings, point, samples, shots)
            for point in _points(axes)
            for name, (kind, settings) in learners.items()
        ]
        workloads = {
            key: Workload(setup.name, setup.learner.seconds_per_fit)
            for key, setup in self.setups.items()
        }
        file = self.file
        return Plan(
            file.title, file.description, self.text, file.repeats, samples, shots, lines, workloads
        )

    def _learner_tables(self) -> dict[str, tuple[type[Learner], dict[str, Any]]]:
        if not self.file.learner:
            raise InputError('there is no [[learner]]; add one, such as kind = "qcnn"')
        learners = {}
        for table in self.file.learner:
            with located("[[learner]]"):
                if "kind" not in table:
                    raise InputError('kind is missing; write, for example, kind = "qcnn"')
                kind = learner_class(str(table["kind"]))
                name = str(table.get("name", kind.kind or kind.__name__))
                if not re.fullmatch(r"\w[^\r\n\t]*", name):
                    raise InputError(
                        f"the name {name!r} must be one line that starts with a letter or digit"
                    )
                if name in learners:
                    raise InputError(f"two learners are called {name!r}; give each its own name")
                learners[name] = kind, {k: v for k, v in table.items() if k not in ("kind", "name")}
        return learners

    def _check_axes(self, axes: Mapping[str, list[Any]], kinds: list[type[Learner]]) -> None:
        first = {name: values[0] for name, values in axes.items()}
        with located("[data]"):
            data = source_keys({**_picked(first, _NOT_INHERITED_WITH), **self.file.data})
        known = {"samples", "shots", *data, *(key for kind in kinds for key in kind.model_fields)}
        if self.file.test is not None:
            with located("[test]"):
                test = self._test_table(self._data_table(first), first)
                known |= {f"test.{key}" for key in source_keys(test)}
        with located("[sweep]"):
            for name in set(axes) - known:
                raise unknown_name("key", name, known)

    def _data_table(self, point: Mapping[str, Any]) -> dict[str, Any]:
        table = {**self.file.data, **_picked(point, _NOT_INHERITED_WITH)}
        return {**table, **_picked(point, source_keys(table))}

    def _test_table(self, data: Mapping[str, Any], point: Mapping[str, Any]) -> dict[str, Any]:
        """Return [test], with the keys of [data] that it lacks and can use."""
        own = {**(self.file.test or {})}
        own |= {key[5:]: value for key, value in point.items() if key.startswith("test.")}
        origin = _picked(own, _NOT_INHERITED_WITH) or data
        return {**_picked(data, source_keys(origin)), **own}

    def _source(self, place: str, table: Mapping[str, Any]) -> Source:
        text = json.dumps(table, default=str)
        if text not in self._sources:
            with located(place):
                self._sources[text] = make_source(table)
        return self._sources[text]

    def _line(
        self,
        name: str,
        kind: type[Learner],
        settings: Mapping[str, Any],
        point: Mapping[str, Any],
        samples: list[int],
        shots: list[float],
    ) -> Line:
        data_table = self._data_table(point)
        data, test = self._source("[data]", data_table), None
        states = data.outline()
        with located("[data]"):
            require_samples(states, samples[-1], self.file.replace)
        with located("[sweep]"):
            for count in shots:
                majority_vote(np.eye(states.classes), count)
        if self.file.test is not None:
            test = self._source("[test]", self._test_table(data_table, point))
            with located("[test]"):
                _require_same_classes(states.class_names, test.outline().class_names)
        with located(f"learner {name}"):
            learner = kind(**{**settings, **_picked(point, kind.model_fields)})
            seen = learner.seen(states.sites, states.classes)
        setup = Setup(name, data, test, learner, self.file.seed, self.file.replace)
        self.setups.setdefault(setup.key, setup)
        axes = {axis: _axis_value(value) for axis, value in point.items()}
        sees = describe_sites(seen, states.sites)
        return Line(name, axes, setup.key, sees, learner.model_dump(mode="json", exclude_none=True))


def _picked(table: Mapping[str, Any], keys: Any) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key in keys}


def _axes(sweep: Mapping[str, Any]) -> dict[str, list[Any]]:
    flat = {key: value for key, value in sweep.items() if key != "test"}
    flat |= {f"test.{key}": value for key, value in lower_keys(sweep.get("test", {})).items()}
    axes = {key: value if isinstance(value, list) else [value] for key, value in flat.items()}
    for name, values in axes.items():
        if not values:
            raise InputError(f"{name} has no values")
        if repeated := [value for n, value in enumerate(values) if value in values[:n]]:
            raise InputError(f"{name} lists {repeated[0]} twice")
    return axes


def _points(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _whole_number(value: Any) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not value >= 1
        or value % 1 != 0
    ):
        raise InputError(f"samples must be whole numbers from 1, got {value!r}")
    return int(value)


def _axis_value(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, Mapping | list | bool) else value


def _require_same_classes(trained: tuple[str, ...], tested: tuple[str, ...]) -> None:
    numbered = tuple(map(str, range(len(tested))))
    if len(tested) > len(trained) or (tested not in (trained, numbered) and trained[0] != "0"):
        raise InputError(f"its classes {list(tested)} are not those of [data], {list(trained)}")
