"""Running the command as a user does."""

import shlex
import sys
import time

from click.testing import CliRunner

from phaserec_cli.main import main

PHASEREC = [sys.executable, "-P", "-m", "phaserec_cli"]

COUNT_STUDY = """
repeats = 3

[data]
model = "ising"
sites = 6
h = { start = 0.05, stop = 1.95, points = 20 }

[[learner]]
kind = "count"

[sweep]
samples = [1, 4]
shots = [1, 5, inf]
"""


def cli(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def refusal(line, status):
    """Return the one line with which a command fails."""
    result = cli(line, status)
    (message,) = [text for text in result.stderr.splitlines() if text.startswith("Error: ")]
    assert result.stderr.endswith(message + "\n")
    assert result.stdout == ""
    return message


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value
