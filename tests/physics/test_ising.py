import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dense
import phaserec
from phaserec.physics.chain import Chain
from phaserec.physics.models import MODELS

FIELDS = [0, 1e-9, 0.3, 1, 1.7, -0.6, -1, -2.5, 1e6]


def solve(sites, h, boundary="open"):
    return Chain(MODELS["ising"], sites, boundary).solve({"h": h})


def energy_of(state, h, ring):
    sites = state.sites
    bonds = [{n: "X", (n + 1) % sites: "X"} for n in range(sites - 1 + ring)]
    return (
        -state.expectations(bonds).sum()
        - h * state.expectations([{n: "Z"} for n in range(sites)]).sum()
    )


def check_against_dense(sites, h, boundary):
    found = solve(sites, h, boundary)
    hamiltonian = dense.ising(sites, h, boundary == "periodic")
    parity = (-1) ** sites if h < 0 else 1
    energy, exact = dense.lowest(hamiltonian, parity)
    vector = found.mps.to_dense()
    assert energy <= dense.lowest(hamiltonian, -parity)[0] + 1e-9 * abs(energy)
    assert found.sector == parity
    assert vector @ vector == pytest.approx(1, abs=1e-13)
    assert vector**2 @ dense.parities(sites) == pytest.approx(parity, abs=1e-13)
    assert found.energy == pytest.approx(energy, rel=1e-12)
    assert vector @ hamiltonian @ vector == pytest.approx(energy, rel=1e-9)
    assert 1 - (vector @ exact) ** 2 <= found.discarded_weight + 1e-12


@pytest.mark.parametrize("boundary", ["open", "periodic"])
@pytest.mark.parametrize("sites", [2, 3, 4, 7, 12])
def test_against_dense_diagonalisation(sites, boundary):
    for h in FIELDS:
        check_against_dense(sites, h, boundary)


@given(
    st.integers(2, 8),
    st.floats(-3, 3, allow_subnormal=False),
    st.sampled_from(["open", "periodic"]),
)
def test_any_field(sites, h, boundary):
    check_against_dense(sites, h, boundary)


@pytest.mark.parametrize(
    ("sites", "h", "boundary", "energy"),
    [
        (6, 0.5, "periodic", -6.384694563604),
        (4, 1, "open", -4.758770483144),
        (4, 1, "periodic", -5.226251859506),
        (2, 1, "open", -np.sqrt(5)),
        (10, 1, "open", -12.381489999655),
        (10, 1, "periodic", -12.784906442999),
        (20, 0.5, "open", -20.400217867027),
        (40, 0.2, "open", -39.421111691420),
        (8, 0, "open", -7),
    ],
)
def test_known_energies(sites, h, boundary, energy):
    state = solve(sites, h, boundary).mps
    assert energy_of(state, h, boundary == "periodic") == pytest.approx(energy, rel=1e-10)
    assert state.expectation({sites // 2: "X"}) == pytest.approx(0, abs=1e-12)


def test_zero_field_gives_the_ghz_state():
    state = solve(8, 0).mps
    assert state.expectation({0: "X", 7: "X"}) == pytest.approx(1)
    np.testing.assert_allclose(state.schmidt_form(1e-9)[1][3] ** 2, [0.5, 0.5])


@pytest.mark.parametrize("sites", [100, 1000])
@pytest.mark.parametrize("h", [0, 0.5, 1, -1.2, 1e6])
def test_long_open_chains(sites, h, tmp_path):
    stored = phaserec.generate("ising", sites, {"h": h}, output=tmp_path / "states.h5")[0]
    if h == 1:
        exact = 1 - 1 / np.sin(np.pi / (4 * sites + 2))
    else:  # the Majorana chain's hopping matrix has the eigenvalues ±ε
        hops = np.resize([h, 1.0], 2 * sites - 1)
        exact = (
            -np.abs(dense.scipy.linalg.eigvalsh_tridiagonal(np.zeros(2 * sites), hops)).sum() / 2
        )
    assert energy_of(stored, h, ring=False) == pytest.approx(exact, rel=1e-9)
    assert stored.norm() == pytest.approx(1, abs=1e-12)
    assert stored.expectation(dict.fromkeys(range(sites), "Z")) == pytest.approx(1, abs=1e-11)


def test_ring_of_100_against_closed_forms():
    fields = [0, 0.5, 0.97, 1, 1.05, 2, -0.9]
    states = list(phaserec.generate("ising", 100, {"h": fields}, "periodic"))
    momenta = (2 * np.arange(100) + 1) * np.pi / 100
    for h, state in zip(fields, states, strict=True):
        exact = -np.sqrt(1 + h**2 - 2 * h * np.cos(momenta)).sum()
        assert energy_of(state, h, ring=True) == pytest.approx(exact, rel=1e-9)
    overlaps = [[abs(a.overlap(b)) for a in states] for b in states]
    np.testing.assert_allclose(overlaps, np.abs(dense.ring_overlaps(100, fields)), atol=1e-6)


def test_labels():
    states = phaserec.generate("ising", 3, {"h": [-2, -1, -0.5, 0, 1 - 1e-13, 1 + 1e-9]})
    assert states.labels.tolist() == [1, -1, 0, 0, -1, 1]
