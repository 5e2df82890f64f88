"""Whole commands, as a user runs them."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_moons

from measuring import PHASEREC, seconds, usage

MANY_ROWS = """
repeats = 5000
data = { model = "ising", sites = 8, h = "0.005:1.995:200" }
learner = [{ kind = "count" }]
sweep = { samples = [1, 2, 5, 10, 20], shots = [1, 11, 101, inf] }
"""
MERGE = "from phaserec.studies import folder, results; results.merge(folder.RunFolder('many'))"


def row(label: str, line: str | list[str], **variables: str) -> dict[str, Any]:
    used = usage([*PHASEREC, *shlex.split(line)] if isinstance(line, str) else line, **variables)
    return {
        "work": label,
        "wall": seconds(used.wall),
        "CPU / wall": f"{used.cpu / used.wall:.2f}",
        "peak memory": f"{used.peak_bytes / 1e9:.2f} GB",
    }


def rows() -> Iterator[dict[str, Any]]:
    yield row("`--help`", "--help")
    for name in ("ising-qcnn", "ising-shots", "moons-ib"):
        yield row(f"`run {name}`, empty cache", f"run {name}", PHASEREC_CACHE=f"{name}-cache")
    grid = "generate --sites 100 --param h=0.0005:1.9995:2000 -o big.h5"
    yield row("`generate` 2,000 open states, L = 100", grid)
    yield row("`complexity` of those", "complexity big.h5")
    small = Path(__file__).absolute().parents[1] / "data/small-study.toml"
    yield row(
        "a small study on one allotted CPU",
        f"run {shlex.quote(str(small))}",
        SLURM_CPUS_PER_TASK="1",
    )
    for count in (10_000, 100_000):
        table = np.column_stack(make_moons(count, noise=0.2, random_state=22))
        np.savetxt("moons.csv", table, delimiter=",", header="u,v,moon", comments="")
        yield row(f"`embed` {count:,} rows", "embed moons.csv --label moon -o moons.h5 --force")
    Path("many.toml").write_text(MANY_ROWS)
    yield row("100,000 rows: `submit --dry-run`", "submit many.toml --out many --dry-run")
    yield row("100,000 rows: `run`", "run many.toml --out many")
    files = sum(path.is_file() for path in Path("many/work").rglob("*"))
    yield row(f"100,000 rows: `status` ({files} working files)", "status many")
    yield row("100,000 rows: merging", [sys.executable, "-c", MERGE])
    yield row("100,000 rows: `report`, with its figures", "report many")
