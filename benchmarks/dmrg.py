"""Sweeps of 20 DMRG ground states at L = 64, on one thread, at equal energy error."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.stats

from measuring import peer, ratio, seconds, timed
from phaserec.core.resources import one_blas_thread
from phaserec.physics.chain import Chain
from phaserec.physics.models import MODELS

SITES, PEER_CUTOFF, FINEST = 64, 1e-10, 1e-12
CUTOFFS = (1e-8, 3e-9, 1e-9, 3e-10, 1e-10, 3e-11)
SWEEPS = {
    "cluster-ising": [{"h1": 0.7, "h2": h2} for h2 in np.linspace(-0.6, 1.3, 20)],
    "xxz": [{"delta": delta} for delta in np.linspace(-0.83, 2.97, 20)],
    "annni": [{"kappa": 0.3, "h": h} for h in np.linspace(0.06, 1.2, 20)],
}
SHARE = slice(2, None, 5)  # of the points, at which the errors are found


def energies(name: str, cutoff: float, points: list[dict[str, float]]) -> list[float]:
    chain = Chain(MODELS[name], SITES, cutoff=cutoff)
    with one_blas_thread():
        return [chain.solve(point).energy for point in points]


def error(found: list[float], exact: list[float]) -> float:
    """Return the geometric mean of the relative errors, which no one stuck point decides."""
    return float(scipy.stats.gmean(np.abs(np.divide(found, exact) - 1)))


def rows() -> Iterator[dict[str, Any]]:
    """phaserec gets the loosest cutoff at which its error is no more than the faster peer's."""
    for name, points in SWEEPS.items():
        terms = [[(t.strength(p), t.paulis) for t in MODELS[name].terms] for p in points]
        job = {"sites": SITES, "cutoff": PEER_CUTOFF, "model": name, "terms": terms}
        quimb = peer(None, "quimb_dmrg.py", True, 900, **job)
        tenpy = peer("tenpy", "tenpy_dmrg.py", True, quimb["seconds"] + 3, **job)
        faster = min(filter(None, (quimb, tenpy)), key=lambda found: found["seconds"])
        exact = energies(name, FINEST, points[SHARE])
        theirs = error(faster["energies"][SHARE], exact)
        for cutoff in CUTOFFS:
            if (ours := error(energies(name, cutoff, points[SHARE]), exact)) <= theirs:
                break
        spent, _ = timed(partial(energies, name, cutoff, points))
        yield {
            "model": f"`{name}`",
            "phaserec": f"{seconds(spent)}, error {ours:.0e} at the cutoff {cutoff:.0e}",
            "quimb": seconds(quimb["seconds"]),
            "TeNPy": seconds(tenpy["seconds"]) if tenpy else "slower",
            "peer's error": f"{theirs:.0e}",
            "ratio": ratio(faster["seconds"], spent),
        }
