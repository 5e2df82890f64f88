"""Sweeps of DMRG ground states at L = 64, on one thread, with Schmidt weights kept to 1e-10."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from measuring import peer, seconds, timed
from phaserec.core.resources import one_blas_thread
from phaserec.physics.chain import Chain
from phaserec.physics.models import MODELS

SITES, CUTOFF = 64, 1e-10
SWEEPS = {
    "cluster-ising": [{"h1": 0.7, "h2": h2} for h2 in np.linspace(-0.6, 1.3, 20)],
    "xxz": [{"delta": delta} for delta in np.linspace(-0.83, 2.97, 20)],
    "annni": [{"kappa": 0.3, "h": h} for h in np.linspace(0.06, 1.2, 20)],
}
PEERS = {"TeNPy": ("tenpy", "tenpy_dmrg.py"), "quimb": (None, "quimb_dmrg.py")}
SHARE = slice(2, None, 5)  # of the points, that the peers solve


def rows() -> Iterator[dict[str, Any]]:
    for name, points in SWEEPS.items():
        chain, finer = (Chain(MODELS[name], SITES, cutoff=c) for c in (CUTOFF, CUTOFF / 100))
        with one_blas_thread():
            times, states = zip(*(timed(partial(chain.solve, p)) for p in points), strict=True)
            exact = np.array([finer.solve(point).energy for point in points[SHARE]])
        ours = sum(times[SHARE])
        error = np.abs([state.energy for state in states[SHARE]] / exact - 1).max()
        row = {"model": name, "20 points": seconds(sum(times))}
        row["4 of them"] = f"{seconds(ours)}, error {error:.0e}"
        terms = [[(t.strength(p), t.paulis) for t in chain.model.terms] for p in points[SHARE]]
        for title, (environment, script) in PEERS.items():
            job = {"sites": SITES, "cutoff": CUTOFF, "model": name, "terms": terms}
            found = peer(environment, script, True, 900, **job)
            error = np.abs(found["energies"] / exact - 1).max()
            spent = found["seconds"]
            row[title] = f"{seconds(spent)}, error {error:.0e}, {spent / ours:.1f}×"
        yield row
