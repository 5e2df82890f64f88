"""What a finite number of measurement shots decides."""

import math

import numpy as np
from scipy import special

from phaserec.core.errors import InputError

MAX_SHOTS = 10**9
MAX_SHOTS_FOR_MANY_CLASSES = 10**5
# Probabilities closer than this are a tie, however many shots there are.
_TIE = 1e-12
_NEGLIGIBLE = 1e-17


def checked_shots(shots: object) -> float:
    if isinstance(shots, str) and shots.lower() == "inf":
        return math.inf
    if not isinstance(shots, int | float | np.number) or isinstance(shots, bool):
        raise InputError(f"shots must be a number, got {shots!r}")
    if shots != math.inf and not (1 <= shots <= MAX_SHOTS and float(shots).is_integer()):
        raise InputError(f"shots must be a whole number from 1 to 1e9, or inf, got {shots:g}")
    return float(shots)


def best_of(scores: np.ndarray) -> np.ndarray:
    """Return the chance of each decision (state, class) when the highest score wins."""
    winners = scores >= scores.max(axis=-1, keepdims=True) - _TIE
    return winners / winners.sum(axis=-1, keepdims=True)


def majority_vote(probabilities: np.ndarray, shots: float) -> np.ndarray:
    """Return the exact chance (state, class) that each class gets most of the shots.

    Ties are broken at random, so for two classes a tie counts a half.

    >>> majority_vote(np.array([[0.9, 0.1]]), 3)
    array([[0.972, 0.028]])
    """
    shots = checked_shots(shots)
    if shots == math.inf:
        return best_of(probabilities)
    if shots == 1:
        return probabilities
    if probabilities.shape[1] == 2:
        # An even vote with ties halved is exactly the odd vote of one shot fewer.
        needed = (shots + 1) // 2
        return special.betainc(needed, needed, probabilities)
    if shots > MAX_SHOTS_FOR_MANY_CLASSES:
        raise InputError(f"more than two classes allow at most 1e5 shots, or inf, got {shots:g}")
    return np.array([_plurality(row, int(shots)) for row in probabilities])


def _plurality(probabilities: np.ndarray, shots: int) -> np.ndarray:
    """Multinomial counts are independent Poisson counts whose sum is fixed.

    The sum is fixed by a Fourier transform. A win shared with k others is worth 1 / (k + 1), the
    integral of t^k, which Gauss's rule gives exactly.
    """
    classes = len(probabilities)
    runner_up, leader = np.sqrt(np.sort(probabilities)[-2:])
    if (1 - (leader - runner_up) ** 2) ** shots < _NEGLIGIBLE:  # Chernoff's bound on an upset
        return best_of(probabilities)
    counts = np.arange(shots + 1)
    means = shots * probabilities[:, None]
    laws = np.exp(special.xlogy(counts, means) - means - special.gammaln(counts + 1))
    likely = laws.max(axis=0) > _NEGLIGIBLE
    counts, laws = counts[likely], laws[:, likely]
    period = 2 * int(5 * math.sqrt(shots) + 12) + 1  # ten standard deviations of the sum
    nodes, node_weights = np.polynomial.legendre.leggauss((classes + 1) // 2)
    wins = np.zeros(classes)
    frequencies = np.arange(period // 2 + 1)
    for part in np.array_split(frequencies, 1 + len(frequencies) * laws.size // 2**20):
        turn = 2j * np.pi * part[:, None] / period
        equal = laws[:, None] * np.exp(turn * counts)  # (class, frequency, winning count)
        up_to = equal.cumsum(axis=2)
        fixing = np.exp(-turn * shots) * np.where(part == 0, 1, 2)[:, None]
        for node, weight in zip(nodes, node_weights, strict=True):
            beaten = up_to - equal * (1 - node) / 2
            for winner in range(classes):
                others = np.delete(beaten, winner, axis=0).prod(axis=0)
                wins[winner] += weight * np.sum(fixing * equal[winner] * others).real
    return wins.clip(0) / wins.clip(0).sum()
