"""Learners that keep their training states and compare new states with them."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import pydantic

from phaserec.circuits.layouts import moved_window
from phaserec.core.resources import one_blas_thread
from phaserec.information.factors import Factors, joint_factors
from phaserec.learning.base import Classifier, Learner, Prediction, Record
from phaserec.learning.windows import Window
from phaserec.states.ensemble import Ensemble


class RememberingLearner(Window, Learner):
    seconds_per_fit: ClassVar[float] = 0.02

    joint_copies: int = pydantic.Field(1, ge=1)  # of a state that one shot measures together

    @abstractmethod
    def compare(self, train: Ensemble, known: Factors, new: Factors, seed: int) -> Prediction:
        """Predict `new` from `known`, the training states in the same basis."""

    def fit(self, train: Ensemble, seed: int) -> "RememberedStates":
        train.require_classes()
        seen = self.seen(train.sites, train.classes)
        labelled = train.view(train.distribution() > 0)
        return RememberedStates(
            self, labelled.window(seen.start, seen.stop), seen, train.sites, seed
        )

    def peak_bytes(self, data: Ensemble, samples: int) -> float:
        return 40 * len(data) * samples * data.classes

    def restore(self, record: Record) -> "RememberedStates":
        stored = record.attributes
        assert record.states is not None
        seen = range(stored["first_site"], stored["last_site"] + 1)
        return RememberedStates(self, record.states, seen, stored["sites"], stored["seed"])


@dataclass(eq=False)
class RememberedStates(Classifier):
    learner: RememberingLearner
    train: Ensemble  # only the seen sites
    span: range
    sites: int
    seed: int

    def seen(self, sites: int) -> range:
        return moved_window(self.span, self.sites, sites, len(self.span) == self.sites)

    def predict(self, states: Ensemble) -> Prediction:
        seen, copies = self.seen(states.sites), self.learner.joint_copies
        with one_blas_thread():
            known, new = joint_factors(self.train, states.window(seen.start, seen.stop), copies)
            prediction = self.learner.compare(self.train, known, new, self.seed)
        prediction.copies_per_shot *= copies
        return prediction

    def record(self) -> Record:
        place = {
            "sites": self.sites,
            "first_site": self.span.start,
            "last_site": self.span.stop - 1,
        }
        return Record({**place, "seed": self.seed}, states=self.train)
