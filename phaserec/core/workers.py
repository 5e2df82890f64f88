"""Spawned worker processes with one thread each."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import loky
import psutil

from phaserec.core.cache import CACHE_VARIABLE, cache_folder
from phaserec.core.errors import PhaserecError
from phaserec.core.interrupts import listen_for_stop, listening_for_stop, stop_if_requested
from phaserec.core.resources import ONE_THREAD

Item = TypeVar("Item")
Result = TypeVar("Result")

# loky takes the tables that a worker keeps between tasks for a leak, and would restart it.
_NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
# Otherwise the first worker takes three quarters of a GPU, and the others fail.
_SHARED_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def map_in_workers(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Yield `function(item)` as each finishes.

    A stop signal is passed on to the workers, which save their work first. A second one kills them.
    """
    # loky spawns without importing the caller's script, so that needs no `__main__` guard.
    executor = loky.ProcessPoolExecutor(
        workers,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env={**ONE_THREAD, **_NO_RESTARTS, **_SHARED_GPU, CACHE_VARIABLE: str(cache_folder())},
    )
    signals: list[int] = []

    def pass_on(number: int) -> None:
        signals.append(number)
        for pid in list(executor._processes or ()):
            with contextlib.suppress(psutil.Error):
                worker = psutil.Process(pid)
                worker.kill() if signals.count(number) > 1 else worker.send_signal(number)

    with listening_for_stop(pass_on):
        try:
            stop_if_requested()
            futures = [executor.submit(_call, function, item) for item in items]
            for future in as_completed(futures):
                if signals:
                    continue  # every worker must get to save before any is shut down
                yield future.result()
            stop_if_requested()
        except BrokenProcessPool as error:
            stop_if_requested()
            raise PhaserecError(
                "a worker process was killed, most likely for using too much memory; "
                "finished work is kept, so run it again with more memory or fewer workers"
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


def _call(function: Callable[[Any], Any], item: object) -> object:
    stop_if_requested()
    return function(item)


def _start_worker(parent: int) -> None:
    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    listen_for_stop()
    threading.Thread(target=exit_with_parent, daemon=True).start()
