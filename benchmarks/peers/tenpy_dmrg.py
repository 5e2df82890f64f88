"""Two-site DMRG for a list of Pauli Hamiltonians, conserving what the model allows."""

import json
import sys
import time

from tenpy.algorithms import dmrg
from tenpy.models.lattice import Chain
from tenpy.models.model import CouplingModel, MPOModel
from tenpy.networks.mps import MPS
from tenpy.networks.site import SpinHalfSite

job = json.loads(sys.argv[1])
sites, name = job["sites"], job["model"]
site = SpinHalfSite({"xxz": "Sz"}.get(name, "parity"))
# For cluster-ising, X and Z change places so that its parity is the one that TeNPy conserves.
OPERATORS = dict(zip("ZX" if name == "cluster-ising" else "XZ", ("Sigmax", "Sigmaz"), strict=True))


def solve(terms: list[tuple[float, str]]) -> float:
    lattice = Chain(sites, site)
    couplings = CouplingModel(lattice)
    for strength, word in terms:
        if name == "xxz" and word != "ZZ":
            couplings.add_coupling(strength, 0, "Sp", 0, "Sm", 1, plus_hc=True)
        elif len(word) == 1:
            couplings.add_onsite(strength, 0, OPERATORS[word])
        else:
            factors = [(OPERATORS[x], n, 0) for n, x in enumerate(word) if x != "I"]
            couplings.add_multi_coupling(strength, factors)
    state = MPS.from_lat_product_state(lattice, [["up"], ["down" if name == "xxz" else "up"]])
    options = {
        "trunc_params": {"svd_min": job["cutoff"] ** 0.5, "chi_max": 512},
        "max_E_err": 1e-9,
        "max_S_err": 1e-2,
        "combine": True,
    }
    if name == "cluster-ising":  # without a mixer, it cannot leave the product state
        options |= {"mixer": True, "mixer_params": {"disable_after": 1}}
    return float(dmrg.run(state, MPOModel(lattice, couplings.calc_H_MPO()), options)["E"])


start = time.perf_counter()
energies = [solve(terms) for terms in job["terms"]]
print(json.dumps({"seconds": time.perf_counter() - start, "energies": energies}))
