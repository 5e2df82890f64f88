"""The built-in models and their phase diagrams."""

from phaserec.core.errors import unknown_name
from phaserec.physics.hamiltonian import Model, Point, Term
from phaserec.states.ensemble import UNLABELLED

ON_BOUNDARY = 1e-12


def _ising_phase(point: Point) -> int:
    distance = abs(point["h"]) - 1
    return UNLABELLED if abs(distance) <= ON_BOUNDARY else int(distance > 0)


MODELS = {
    model.name: model
    for model in (
        Model(
            "ising",
            (Term("XX", -1.0), Term("Z", -1.0, "h")),
            ("ordered", "disordered"),
            _ising_phase,
        ),
    )
}


def find_model(name: str) -> Model:
    if name.lower() not in MODELS:
        raise unknown_name("model", name, MODELS)
    return MODELS[name.lower()]
