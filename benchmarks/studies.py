"""The bundled studies from an empty cache, and the main one beside a script of the peers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import phaserec
from commands import row
from ground_states import FIELDS, peer_seconds
from measuring import PHASEREC, gigabytes, ratio, seconds, usage
from phaserec.core.resources import allowed_cpus
from phaserec.physics.chain import Chain
from phaserec.physics.models import MODELS
from steps import PEER_STATES, SHAPES, time_peer


def rows() -> Iterator[dict[str, Any]]:
    for name in phaserec.examples():
        yield row(f"`{name}`", f"run {name}", PHASEREC_CACHE=f"{name}-cache")


def main_study_rows() -> Iterator[dict[str, Any]]:
    """The peers' time is scaled from four states and one step.

    They get every core, as many steps as phaserec took, and no time for line searches, predictions
    or the report.
    """
    cold, warm = (usage([*PHASEREC, "run", "ising-qcnn", "--out", out]) for out in ("cold", "warm"))
    models = map(phaserec.load_model, Path("cold/models").iterdir())
    state_steps = sum(len(m.training["states"]) * len(m.classifier.losses) for m in models)
    states = phaserec.load_results("cold").series[0].states
    chain = Chain(MODELS["ising"], states.sites)
    solving = np.mean([peer_seconds("TeNPy", chain, h) for h in FIELDS]) * len(states)
    solving /= allowed_cpus()
    step = time_peer("Ising", *SHAPES[1])
    training = step["set_up"] + state_steps * step["seconds"] / PEER_STATES
    yield {
        "empty cache": seconds(cold.wall),
        "full cache": seconds(warm.wall),
        "peak memory": gigabytes(cold.peak_bytes),
        "TeNPy": seconds(solving),
        "TensorCircuit-NG": seconds(training),
        "ratio": ratio(solving + training, cold.wall),
    }
