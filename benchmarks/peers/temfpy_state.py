"""TeMFpy's Pfaffian construction, from the Majorana Hamiltonian."""

import json
import sys
import time

import numpy as np
from temfpy import pfaffian

job = json.loads(sys.argv[1])
hops = np.diag(np.resize([job["h"], 1.0], 2 * job["sites"] - 1), 1)
if job["ring"]:
    hops[-1, 0] = -1
start = time.perf_counter()
try:
    pfaffian.H_to_MPS(1j * (hops - hops.T), {"svd_min": 1e-6, "chi_max": 1000}, basis="M")
    print(json.dumps({"seconds": time.perf_counter() - start}))
except (RuntimeError, AssertionError) as error:
    print(json.dumps({"refusal": str(error)}))
