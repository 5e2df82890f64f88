"""What an ensemble's fidelity kernel says about learning from it."""

import numpy as np
import scipy.linalg

from phaserec.core.resources import one_blas_thread
from phaserec.information.factors import factors_of
from phaserec.states.ensemble import Ensemble

MAX_KERNEL_STATES = 2000


def kernel_diagnostics(states: Ensemble, ridge: float = 0.1) -> dict[str, float]:
    """Return the kernel bound, the kernel's variance and the distance from Haar-random states.

    Each labelled state counts once. Of more than 2,000, an evenly spaced sample is used.
    """
    states.require_classes()
    labelled = np.flatnonzero(states.distribution())
    sample = states.subset(labelled[:: -(-len(labelled) // MAX_KERNEL_STATES)])
    with one_blas_thread():
        factors = factors_of(sample)
        kernel = factors.kernel(factors)
        targets = np.where(sample.labels[:, None] == np.arange(sample.classes), 1.0, -1.0)
        duals = scipy.linalg.solve(kernel + ridge * np.eye(len(sample)), targets, assume_a="pos")
    # The squared Frobenius norm of W = sum_j dual_j rho_j, for the hardest class.
    norm = np.sum(duals * (kernel @ duals), axis=0).max()
    dimension = states.pool.dimension
    return {
        "kernel_bound": float(np.sqrt(norm / len(sample))),
        "kernel_variance": float(kernel[np.triu_indices(len(sample), 1)].var()),
        # For pure states, the norm of their second moment minus Haar's follows from the kernel.
        "expressibility": float(
            np.sqrt(max(0, np.mean(kernel**2) - 2 / (dimension * (dimension + 1))))
        ),
    }


def effective_dimension(fishers: np.ndarray, samples: int) -> float:
    """Return Abbas et al.'s local effective dimension from Fisher matrices at nearby parameters."""
    scale = samples / (2 * np.pi * np.log(samples))
    spectra = np.linalg.eigvalsh(fishers).clip(0)
    if scale <= 1 or not spectra.any():
        return np.nan
    halves = np.log1p(scale * spectra / spectra.mean()).sum(axis=1) / 2
    return float(2 * (np.logaddexp.reduce(halves) - np.log(len(halves))) / np.log(scale))
