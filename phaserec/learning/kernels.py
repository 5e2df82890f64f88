"""Learners that estimate fidelities with the training states by SWAP tests.

The part of a state outside the training states' span adds nothing to any fidelity.
"""

import functools
import math
from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
import pydantic
import scipy.linalg

from phaserec.core.resources import require_memory
from phaserec.core.seeds import generator
from phaserec.information.factors import Factors
from phaserec.learning import shots as laws
from phaserec.learning.base import Prediction
from phaserec.learning.remembering import RememberingLearner
from phaserec.states.ensemble import Ensemble
from phaserec.states.linear_algebra import matrix_function


class SwapTests(Prediction):
    """Each shot is one SWAP test against every training state."""

    def __init__(self, decide: Callable[[float], np.ndarray], training_states: int) -> None:
        super().__init__(decide(1), copies_per_shot=training_states)
        self._decide = decide

    def decisions(self, shots: float) -> np.ndarray:
        return self.probabilities if shots == 1 else self._decide(laws.checked_shots(shots))


class Fidelity(RememberingLearner):
    """Chooses the class whose training states have the largest mean fidelity with the state."""

    kind: ClassVar[str] = "fidelity"
    seconds_per_fit: ClassVar[float] = 0.1

    def compare(self, train: Ensemble, known: Factors, new: Factors, seed: int) -> Prediction:
        fidelities = _fidelities(new, known)
        by_class = [fidelities[:, train.labels == label] for label in range(train.classes)]
        return SwapTests(lambda shots: laws.largest_mean_fidelity(by_class, shots), len(train))


class Kernel(RememberingLearner):
    """Ridge regression or an SVM on the fidelity kernel, each class against the rest."""

    kind: ClassVar[str] = "kernel"
    seconds_per_fit: ClassVar[float] = 0.3

    method: Literal["ridge", "svm"] = "ridge"
    regularisation: float = pydantic.Field(0.1, gt=0)  # the ridge, or 1 / C
    train_shots: laws.Shots = math.inf  # SWAP tests for each entry of the training kernel
    draws: int = pydantic.Field(
        200, ge=1
    )  # simulated experiments behind each chance at finite shots

    def compare(self, train: Ensemble, known: Factors, new: Factors, seed: int) -> Prediction:
        coefficients, offsets = self._solve(self._training_kernel(known, seed), train)
        fidelities = _fidelities(new, known)

        def decide(shots: float) -> np.ndarray:
            stream, draws = (
                generator(seed, "test shots", shots),
                1 if shots == math.inf else self.draws,
            )
            estimates = (laws.swap_estimates(fidelities, shots, stream) for _ in range(draws))
            chosen = (laws.best_of(each @ coefficients + offsets) for each in estimates)
            return functools.reduce(np.add, chosen) / draws

        return SwapTests(decide, len(train))

    def _training_kernel(self, known: Factors, seed: int) -> np.ndarray:
        kernel = _fidelities(known, known)
        if self.train_shots == math.inf:
            return kernel
        estimates = laws.swap_estimates(kernel, self.train_shots, generator(seed, "train shots"))
        # An estimated kernel is no longer positive; its nearest positive matrix is a better one.
        return matrix_function(np.triu(estimates) + np.triu(estimates, 1).T, np.positive, floor=0)

    def _solve(self, kernel: np.ndarray, train: Ensemble) -> tuple[np.ndarray, np.ndarray]:
        targets = np.where(train.labels[:, None] == np.arange(train.classes), 1.0, -1.0)
        weights = train.distribution() * len(train)
        if self.method == "ridge":
            offsets = train.distribution() @ targets
            ridged = kernel + np.diag(self.regularisation / weights)
            return scipy.linalg.solve(ridged, targets - offsets, assume_a="sym"), offsets
        from sklearn.svm import SVC

        coefficients, offsets = np.zeros(targets.shape), np.zeros(train.classes)
        for label, target in enumerate(targets.T):
            machine = SVC(C=1 / self.regularisation, kernel="precomputed", tol=1e-6)
            machine.fit(kernel, target, sample_weight=weights)
            coefficients[machine.support_, label] = machine.dual_coef_[0]
            offsets[label] = machine.intercept_[0]
        return coefficients, offsets


def _fidelities(rows: Factors, columns: Factors) -> np.ndarray:
    what = f"a kernel of {len(rows)} by {len(columns)} states"
    require_memory(40 * len(rows) * len(columns), what, "use fewer training samples")
    return rows.kernel(columns).clip(0, 1)
