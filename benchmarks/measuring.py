"""Clocks, memory gauges and the peers' environments."""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from phaserec.core.resources import ONE_THREAD

HERE = Path(__file__).absolute().parent
PHASEREC = [sys.executable, "-m", "phaserec_cli"]
_ENVIRONMENTS = Path(os.environ.get("PHASEREC_PEERS", HERE / ".envs"))
_PACKAGES = {
    "tenpy": ["physics-tenpy", "temfpy"],
    "tensorcircuit": ["tensorcircuit-ng", "jax", "cotengra", "cotengrust", "kahypar", "optuna"],
    "pennylane": ["pennylane", "jax", "optax"],
    "mlxtend": ["mlxtend"],
}


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    return statistics.median(timed(work)[0] for _ in range(repeats))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{1000 * value:.3g} ms"


def peer(environment: str | None, script: str, one_thread: bool, limit: float, **job: Any) -> Any:
    """Run a peer's script on a job. Return what it prints, or None if it passes the time limit."""
    python = Path(sys.executable)
    if environment:
        python = _ENVIRONMENTS / environment / "bin/python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
            subprocess.run(
                [python, "-m", "pip", "install", "-q", *_PACKAGES[environment]], check=True
            )
    command = [python, HERE / "peers" / script, json.dumps(job)]
    variables = {**os.environ, **(ONE_THREAD if one_thread else {})}
    try:
        output = subprocess.check_output(command, env=variables, timeout=limit, text=True)
    except subprocess.TimeoutExpired:
        return None
    return json.loads(output.splitlines()[-1])


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    peak_bytes: int  # summed over the process and its workers


def usage(command: list[str], **variables: str) -> Usage:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, cpu_before, peak = time.perf_counter(), cpu(), 0
    quiet = subprocess.DEVNULL
    process = psutil.Popen(command, env={**os.environ, **variables}, stdout=quiet, stderr=quiet)
    while True:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(0.5):
                raise RuntimeError(f"{command} failed")
            return Usage(time.perf_counter() - start, cpu() - cpu_before, peak)
