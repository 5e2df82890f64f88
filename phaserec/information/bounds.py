"""Bounds on the single-shot risk of the empirical optimum, for states fixed before the data."""

import math

import numpy as np


def generalisation_bound(complexity: float, classes: int, samples: float, delta: float) -> float:
    """Bound, with probability 1 - delta, the excess risk after `samples` states in all.

    >>> round(generalisation_bound(6.0, classes=2, samples=40, delta=0.05), 2)
    1.16
    """
    effective = complexity if classes == 2 else classes * complexity
    return (2 * math.sqrt(effective) + math.sqrt(2 * math.log(1 / delta))) / math.sqrt(samples)


def samples_needed(complexity: float, classes: int, excess: float, delta: float) -> int | None:
    """Return the states in all at which the bound falls to `excess`, if it ever does."""
    if excess <= 0:
        return None
    return math.ceil((generalisation_bound(complexity, classes, 1, delta) / excess) ** 2)


def is_vacuous(bound: float, floor: float, guessing: float) -> bool:
    """Whether the bound promises nothing better than always guessing the likeliest class."""
    return floor + bound >= guessing


def geometric_bound(spectrum: np.ndarray) -> float:
    """Bound the B of a class of pure states by its mean's rank and purity."""
    rank = len(spectrum)
    return 1 + math.sqrt((rank**2 - rank) * max(0, 1 - np.sum(spectrum**2)))


def many_copy_bound(distribution: np.ndarray, max_fidelity: float, copies: int) -> float:
    """Bound the approximation error by that of the pretty-good measurement of the input itself."""
    return float((np.sqrt(distribution).sum() ** 2 - 1) / 2 * max_fidelity**copies)
