"""The sampler's cost against the chain's length, for a trained full-depth QCNN, on one thread."""

from collections.abc import Iterator
from typing import Any

import phaserec
from measuring import median_seconds, seconds, timed

LENGTHS = (64, 128, 256, 512, 1024)
TRAJECTORIES = 64
# Away from the transition the bond stops growing with L. At it, the bond grows as a power of L.
FIELDS = {"h = 0.8": 0.8, "h = 1": 1.0}


def rows() -> Iterator[dict[str, Any]]:
    for sites in LENGTHS:
        states = phaserec.generate("ising", sites, {"h": [0.5, 0.9, 1.1, 1.5]})
        spent, model = timed(lambda s=states: phaserec.train(s, "deep-qcnn", steps=100))
        row = {"L": sites, "training on 4 states": seconds(spent)}
        for name, field in FIELDS.items():
            state = phaserec.generate("ising", sites, {"h": field})
            spent = median_seconds(
                lambda m=model, s=state: phaserec.predict(m, s, trajectories=TRAJECTORIES), 3
            )
            row[f"{TRAJECTORIES} trajectories at {name}"] = seconds(spent)
            row[f"a site and trajectory at {name}"] = f"{1e6 * spent / sites / TRAJECTORIES:.0f} µs"
        yield row
