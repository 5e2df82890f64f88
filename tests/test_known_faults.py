"""Faults of other tools that show only on long chains or in a fresh process."""

import os
import subprocess
import sys

import numpy as np
import pytest

import dense
import phaserec
from helpers import COUNT_STUDY
from phaserec.contraction.compiling import Compiled

AFTER_JAX = """
import jax, numpy, phaserec

states = phaserec.Ensemble.from_arrays(numpy.load("vectors.npy"), [0, 1])
model = phaserec.train(states, steps=2, spread=1)
chances = model.predict(states).probabilities
numpy.savez("found.npz", gates=model.classifier.gates, chances=chances)
assert (jax.numpy.ones((300, 300)) @ jax.numpy.ones(300)).dtype == "float32"
phaserec.run("study.toml", "run", workers=2)
"""


def test_a_fresh_process_has_64_bits_and_runs_in_parallel_after_jax(tmp_path):
    vectors = dense.random_vectors(2, 2, seed=0)
    np.save(tmp_path / "vectors.npy", vectors)
    (tmp_path / "study.toml").write_text(COUNT_STUDY)
    clean = {name: value for name, value in os.environ.items() if not name.startswith("JAX")}
    script = [sys.executable, "-c", AFTER_JAX]
    ended = subprocess.run(script, cwd=tmp_path, env=clean, capture_output=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
    assert b"fork" not in ended.stderr  # JAX warns of any, whether or not it hangs
    assert len(phaserec.load_results(tmp_path / "run").rows) == 18
    with np.load(tmp_path / "found.npz") as found:
        expected = dense.circuit_probabilities(vectors, found["gates"], [(0, 1)], [0], 2)
        np.testing.assert_allclose(found["chances"], expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("sites", [32, 128])
def test_long_chains_compile_nothing_for_further_steps_or_samples(sites, monkeypatch):
    states = phaserec.generate("ising", sites, {"h": [0.1, 0.2, 0.3, 0.4, 2.5, 3, 3.5, 4]})
    learner = phaserec.Qcnn(depth=2, steps=10, tolerance=0)
    learner.fit(states.view([0, 7]), 0)
    monkeypatch.setattr(Compiled, "_compile", lambda *_: pytest.fail("compiled again"))
    assert len(learner.changed(steps=20).fit(states, 1).losses) == 21
