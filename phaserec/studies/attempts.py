"""A note of each task that has started and not finished: who runs it, or why it failed."""

import contextlib
import json
import os
import socket
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from phaserec.core.errors import PhaserecError
from phaserec.core.files import write_file
from phaserec.studies.folder import RunFolder
from phaserec.studies.plan import Task
from phaserec.studies.slurm import this_job


@dataclass(frozen=True)
class Attempt:
    host: str
    pid: int
    started: float
    job: str | None  # its SLURM job, as squeue names it
    cause: str | None = None
    log: str | None = None

    def process_alive(self) -> bool | None:
        """Return whether its process still runs, or None if it is on another machine."""
        if self.host != socket.gethostname():
            return None
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(self.pid)
            same = abs(process.create_time() - self.started) < 2
            return bool(same and process.status() != psutil.STATUS_ZOMBIE)
        return False


def begin(folder: RunFolder, task: Task) -> Attempt:
    attempt = Attempt(socket.gethostname(), os.getpid(), psutil.Process().create_time(), this_job())
    write_file(_path(folder, task), json.dumps(vars(attempt)))
    return attempt


def succeed(folder: RunFolder, task: Task) -> None:
    _path(folder, task).unlink(missing_ok=True)


def fail(folder: RunFolder, task: Task, attempt: Attempt, cause: str, details: str) -> None:
    log = folder.path / "logs" / f"{task.name}.log"
    with contextlib.suppress(PhaserecError):  # the failure may be that nothing can be written
        noted = replace(attempt, cause=cause, log=str(log))
        write_file(_path(folder, task), json.dumps(vars(noted)))
        write_file(log, details)


def latest(folder: RunFolder, task: Task) -> Attempt | None:
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Attempt(**json.loads(_path(folder, task).read_text()))
    return None


def _path(folder: RunFolder, task: Task) -> Path:
    return folder.work / "attempts" / f"{task.name}.json"
