"""How much memory one job of a study needs."""

from phaserec.core.resources import one_blas_thread
from phaserec.learning.base import Learner
from phaserec.studies.plan import Task
from phaserec.studies.running import WORKER_BYTES, needed_ground_states
from phaserec.studies.study import Study

_PARENT_BYTES = 250e6


def estimate_job_bytes(study: Study, tasks: list[Task], cpus: int) -> float:
    """Return the parent's memory, and for each CPU a worker with the largest state and fit."""
    with one_blas_thread():
        states = [
            source.chain.peak_bytes(source.grid.points())
            for source in needed_ground_states(study, tasks)
        ]
    outlines = [
        (setup.method, setup.data.outline())
        for setup in study.setups.values()
        if isinstance(setup.method, Learner)
    ]
    fits = [learner.peak_bytes(data, study.plan.samples[-1]) for learner, data in outlines]
    # The merge holds every fit's probabilities.
    merged = sum(12 * len(study.plan.fits) * len(data) * data.classes for _, data in outlines)
    return _PARENT_BYTES + max(cpus * (WORKER_BYTES + max([0, *states, *fits])), 1.5 * merged)
