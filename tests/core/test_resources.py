import os
from concurrent.futures import ThreadPoolExecutor

from phaserec.core.resources import threads_within_allotment


def test_every_thread_is_pinned_to_the_allotment_and_then_released(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    before = os.sched_getaffinity(0)
    with ThreadPoolExecutor(1) as other:
        assert other.submit(os.sched_getaffinity, 0).result() == before
        with threads_within_allotment():
            assert len(other.submit(os.sched_getaffinity, 0).result()) == 1
        assert other.submit(os.sched_getaffinity, 0).result() == before
