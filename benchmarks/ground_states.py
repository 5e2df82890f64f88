"""Ising ground states with Schmidt weights kept to 1e-12, on one thread."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from measuring import median_seconds, peer, seconds
from phaserec.core.resources import one_blas_thread
from phaserec.physics import gaussian_mps
from phaserec.physics.chain import Chain
from phaserec.physics.models import MODELS

PEERS = {
    "TeNPy": ("tenpy", "tenpy_state.py"),
    "quimb": (None, "quimb_state.py"),
    "TeMFpy": ("tenpy", "temfpy_state.py"),
}
FIELDS = (0.62, 1.0, 1.41)
LIMIT = 30


def solve_afresh(chain: Chain, h: float) -> None:
    gaussian_mps._pfaffian_plan.cache_clear()
    chain.solve({"h": h})


def rows() -> Iterator[dict[str, Any]]:
    # quimb's first import compiles its kernels, which must not count against its time limit.
    peer(*PEERS["quimb"], True, 600, sites=6, h=1.0, ring=False)
    for boundary in ("open", "periodic"):
        chain = Chain(MODELS["ising"], 100, boundary)
        for h in FIELDS:
            with one_blas_thread():
                ours = median_seconds(partial(solve_afresh, chain, h))
            row = {"L = 100": boundary, "h": h, "phaserec": seconds(ours)}
            for name, (environment, script) in PEERS.items():
                found = peer(
                    environment, script, True, LIMIT, sites=100, h=h, ring=boundary != "open"
                )
                row[name] = verdict(found, chain.solve({"h": h}).energy, ours)
            yield row


def verdict(found: dict[str, Any] | None, energy: float, ours: float) -> str:
    if found is None:
        return f"stopped at {LIMIT} s"
    if "refusal" in found:
        return "refuses"
    # TeMFpy gives a state of fermions, whose energy is not checked here.
    wrong = abs(found.get("energy", energy) / energy - 1) > 1e-9 or found.get("parity", 1) < 0.999
    ratio = f"{found['seconds'] / ours:.0f}×"
    return f"{seconds(found['seconds'])}, {'wrong state' if wrong else ratio}"
