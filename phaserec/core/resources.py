"""The CPUs and memory that this process may use."""

import contextlib
import functools
import os
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil
import threadpoolctl

from phaserec.core.errors import TooLargeError

# Sums are rounded differently on different numbers of threads, so every worker gets exactly one.
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "QUIMB_NUM_THREAD_WORKERS",
        "COTENGRA_NUM_WORKERS",
        "PJRT_NPROC",
    ),
    "1",
)


def allowed_cpus() -> int:
    """Return the CPUs allowed by affinity, the container and the SLURM allocation."""
    import loky

    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return int(min(loky.cpu_count(), int(allotted)) if allotted else loky.cpu_count())


def allowed_memory() -> int:
    """Return the bytes allowed by the machine, the container, ulimit and the SLURM allocation."""
    limits = [psutil.virtual_memory().total, resource.getrlimit(resource.RLIMIT_AS)[0]]
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    limits.append(int(os.environ.get("SLURM_MEM_PER_NODE", 0)) * 2**20)
    limits.append(int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * 2**20 * allowed_cpus())
    return int(min(limit for limit in limits if limit > 0))


def require_memory(needed: float, what: str, advice: str) -> None:
    if needed > 2**26 and needed > (allowed := allowed_memory()):
        raise TooLargeError(
            f"{what} needs about {format_bytes(needed)} of memory and "
            f"{format_bytes(allowed)} is allowed; {advice}"
        )


def format_bytes(size: float) -> str:
    """
    >>> format_bytes(3.5e9), format_bytes(2e7)
    ('3.5 GB', '20 MB')
    """
    return f"{size / 1e9:.3g} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make linear algebra give the same bits on any number of cores."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _thread_pools() -> threadpoolctl.ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found

    return threadpoolctl.ThreadpoolController()
