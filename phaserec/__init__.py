"""A tensor-network simulator for many-body phase recognition.

Names are imported when first used, so that importing the package costs nothing.
"""

import importlib
from typing import Any

_HOMES = {
    "core.errors": "PhaserecError InputError FormatError TooLargeError ConvergenceError",
    "core.progress": "show_progress",
    "states.mps": "Mps",
    "states.ensemble": "Ensemble",
    "learning.base": "Learner Classifier Prediction Record TrainedModel",
    "learning.registry": "make_learner register_learner",
    "learning.shots": "majority_vote",
    "learning.qcnn": "Qcnn Tree",
    "learning.count": "Count",
    "learning.measuring": "Helstrom PrettyGood",
    "learning.kernels": "Fidelity Kernel",
    "information.measures": "Complexity",
    "studies.calculations": "complexity pooling_complexity gram_matrix",
    "learning.results": "Results",
    "storage.datasets": "load_dataset save_dataset",
    "storage.models": "load_model save_model",
    "storage.results": "load_results",
    "studies.generation": "generate generate_part",
    "studies.checking": "inspect verify",
    "studies.training": "train predict",
    "studies.study_file": "example examples",
    "studies.parts": "Part",
    "studies.running": "run run_part",
    "studies.results": "report",
    "studies.submission": "submit",
    "studies.status": "status",
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'phaserec' has no attribute {name!r}")
    return getattr(importlib.import_module(f"phaserec.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
