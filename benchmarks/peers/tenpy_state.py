"""Two-site DMRG with parity conserved, in folded order on a ring."""

import json
import sys
import time

from tenpy.algorithms import dmrg
from tenpy.models.tf_ising import TFIModel
from tenpy.networks.mps import MPS

job = json.loads(sys.argv[1])
start = time.perf_counter()
shape = {"bc_x": "periodic", "order": "folded"} if job["ring"] else {}
model = TFIModel(
    {"lattice": "Chain", "L": job["sites"], "J": 1.0, "g": job["h"], "conserve": "parity", **shape}
)
state = MPS.from_lat_product_state(model.lat, [["up"]])
truncation = {"svd_min": 1e-6, "chi_max": 1000}
options = {"trunc_params": truncation, "max_E_err": 1e-9, "combine": True}
if job["ring"]:  # folding parts the neighbours, and without a mixer it stops 1% too high
    options |= {"mixer": True, "mixer_params": {"disable_after": 2}}
energy = dmrg.run(state, model, options)["E"]
print(json.dumps({"seconds": time.perf_counter() - start, "energy": float(energy)}))
