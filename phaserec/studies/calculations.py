"""Measures of an ensemble, and the registry of everything that a study can calculate."""

import contextlib
import pkgutil
from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pydantic

from phaserec.circuits.layouts import central_sites
from phaserec.core.errors import InputError, TooLargeError, unknown_name
from phaserec.core.files import PathLike
from phaserec.core.progress import say
from phaserec.core.resources import one_blas_thread, require_memory
from phaserec.core.seeds import derive_seed
from phaserec.information.calculation import Calculation, Experiment, Row
from phaserec.information.factors import factors_of
from phaserec.information.measures import Complexity, Question, measure
from phaserec.learning.base import TrainedModel
from phaserec.learning.windows import Window
from phaserec.states.ensemble import Ensemble
from phaserec.storage.models import load_model
from phaserec.studies.training import as_ensemble

if TYPE_CHECKING:
    import pandas as pd

    from phaserec.learning.results import Results

# Named by import path, so that a study pays only for the kinds that it uses.
_CALCULATIONS = {
    "complexity": "phaserec.studies.calculations:Measures",
    "qubit-learning": "phaserec.information.qubit_learning:QubitLearning",
    "pattern-reading": "phaserec.information.pattern_reading:PatternReading",
    "statistical-query": "phaserec.learning.queries:ParityQueries",
    "energy-search": "phaserec.learning.search.energy:EnergySearch",
}


def complexity(
    dataset: Ensemble | PathLike, window: int | range | None = None, **question: Any
) -> Complexity:
    """Return B, the mutual informations, the optimal risks and their bounds.

    `window` is a number of central sites or a range of sites. `question` may hold `copies`,
    `samples` (a class), `delta` and `target`.

    >>> basis = Ensemble.from_arrays(np.eye(4), labels=[0, 0, 1, 1])
    >>> round(complexity(basis).B, 9), round(complexity(basis, window=range(1, 2)).helstrom_risk, 9)
    (4.0, 0.5)
    """
    asked, states = Question(**question), as_ensemble(dataset)
    if window is not None:
        seen = window if isinstance(window, range) else central_sites(window, states.sites)
        states = states.window(seen.start, seen.stop)
    return measure(states, asked)


def pooling_complexity(
    model: TrainedModel | PathLike, dataset: Ensemble | PathLike, **question: Any
) -> dict[int, Complexity]:
    """Return the measures of the sites that a circuit sees (level 0), and after each level.

    Levels whose states cannot be formed are left out.
    """
    from phaserec.learning.qcnn import CircuitClassifier

    classifier = (model if isinstance(model, TrainedModel) else load_model(model)).classifier
    if not isinstance(classifier, CircuitClassifier):
        raise InputError("only a qcnn or a tree has levels")
    states, levels = as_ensemble(dataset), {}
    with contextlib.suppress(TooLargeError):
        levels[0] = complexity(states, classifier.seen(states.sites), **question)
    levels |= {level: complexity(left, **question) for level, left in classifier.pooled(states)}
    if absent := sorted(set(range(classifier.layout.depth + 1)) - set(levels)):
        say(f"too many qubits are left to form the states at level {', '.join(map(str, absent))}")
    return levels


def gram_matrix(dataset: Ensemble | PathLike) -> np.ndarray:
    """Return the overlaps <i|j> of pure states, each to about 1e-9."""
    states = as_ensemble(dataset)
    if not states.pool.pure:
        raise InputError("mixed states have no overlaps")
    require_memory(16 * len(states) ** 2, f"the Gram matrix of {len(states)} states", "use fewer")
    with one_blas_thread():
        vectors = factors_of(states).vectors
        return vectors.conj() @ vectors.T


def calculate(kind: str, seed: int = 0, **settings: Any) -> "pd.DataFrame":
    """Return the rows of a calculation that needs no states, as a study's first repeat gives them.

    >>> calculate("pattern-reading", fidelity=0.6, distances=1)["optimal"].round(6).tolist()
    [0.1]
    """
    import pandas as pd

    calculation = calculation_class(kind)(**settings)
    if not isinstance(calculation, Experiment):
        raise InputError(f"{kind} needs states; call phaserec.{kind} on them")
    return pd.DataFrame(experiment_rows(calculation, seed))


def experiment_rows(experiment: Experiment, seed: int, repeat: int = 0) -> list[Row]:
    with one_blas_thread():
        return experiment.rows(derive_seed(seed, "calculation", repeat))


def calculation_class(kind: str) -> type[Calculation]:
    if kind.lower() not in _CALCULATIONS:
        raise unknown_name("calculation", kind, _CALCULATIONS)
    return pkgutil.resolve_name(_CALCULATIONS[kind.lower()])


def printed_tables(results: "Results") -> Iterator["pd.DataFrame"]:
    """Yield the main columns of each kind of calculation in these results."""
    for kind in results.measures["kind"].unique() if len(results.measures) else ():
        (table, keys), calculation = results.calculated(kind), calculation_class(kind)
        columns = [*keys, *(name for name in calculation.printed if name in table)]
        yield calculation.printed_rows(table, keys)[columns]


class OfStates(Calculation):
    """A calculation on a study's states."""

    joint_copies: int = pydantic.Field(1, ge=1)

    @abstractmethod
    def compute(self, states: Ensemble) -> dict[str, float]: ...


class Measures(Window, OfStates):
    kind: ClassVar[str] = "complexity"
    printed: ClassVar[tuple[str, ...]] = ("B", "helstrom_risk")

    def compute(self, states: Ensemble) -> dict[str, float]:
        seen = self.seen(states.sites, states.classes)
        return _numbers(complexity(states, seen, copies=self.joint_copies))


class Theory(OfStates):
    """The measures that a report sets beside a learner, unless they are out of reach."""

    first: int
    stop: int

    def compute(self, states: Ensemble) -> dict[str, float]:
        with contextlib.suppress(TooLargeError):
            seen = range(self.first, self.stop)
            return _numbers(complexity(states, seen, copies=self.joint_copies, pairs=False))
        return {}


def _numbers(found: Complexity) -> dict[str, float]:
    return {name: value for name, value in found.as_dict().items() if isinstance(value, float)}
