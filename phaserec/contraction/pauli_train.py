"""Several states' density matrices as one real tensor train in the Pauli basis.

The states share every site's tensor and differ only in a matrix on the middle bond, so one
contraction with a circuit gives all their predictions. Each half is built from its edge inwards,
keeping the operators that carry weight in any of the states.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from phaserec.states.mps import PAULI, Mps

# A pair of Schmidt states is ignored when its weight is this far below the tolerance.
_PAIR_MARGIN = 0.03
# A string's weight is multiplied by this for each letter that is not I. A circuit of local gates
# depends mostly on short strings, so this gives a smaller train at the same accuracy.
_DAMPING = 0.6
# How I, X, Y and Z change sign under transposition, and under conjugation by Z and by X.
_SYMMETRIES = np.array([[1, 1, -1, 1], [1, -1, -1, 1], [1, 1, -1, -1]])


@dataclass(frozen=True)
class PauliTrain:
    """Tr[rho_k P] is the product of `left`, `centre[k]` and `right` at the letters of P."""

    left: tuple[np.ndarray, ...]  # (outer bond, Pauli, inner bond), from the left edge inwards
    centre: np.ndarray  # (state, left bond, right bond)
    right: tuple[np.ndarray, ...]  # the same, from the right edge inwards

    @property
    def bond(self) -> int:
        return int(max(tensor.shape[2] for tensor in self.left + self.right))

    def padded(self, bond: int) -> "PauliTrain":
        """Pad every bond to `bond`, or to the most that its distance from an edge allows."""

        def pad(half: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
            return tuple(
                zero_padded(tensor, (min(4**n, bond), 4, min(4 ** (n + 1), bond)))
                for n, tensor in enumerate(half)
            )

        sizes = (min(4 ** len(self.left), bond), min(4 ** len(self.right), bond))
        centre = zero_padded(self.centre, (len(self.centre), *sizes))
        return PauliTrain(pad(self.left), centre, pad(self.right))


def zero_padded(array: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    result = np.zeros(shape, array.dtype)
    result[tuple(map(slice, array.shape))] = array
    return result


def pauli_train(states: Sequence[Mps], tolerance: float, max_bond: int) -> PauliTrain | None:
    """Return the states' joint train, or None as soon as a bond would pass `max_bond`.

    Operators whose weight over all the states is below `tolerance` are dropped.
    """
    forms = [state.schmidt_form(tolerance * _PAIR_MARGIN) for state in states]
    middle = states[0].sites // 2
    charges = _pauli_charges(states)
    lefts = [_Half(mps.tensors[:middle], spectra[:middle], True) for mps, spectra in forms]
    rights = [
        _Half(mps.mirrored().tensors[: mps.sites - middle], spectra[middle - 1 :][::-1], False)
        for mps, spectra in forms
    ]
    left = _sweep(lefts, charges, tolerance, max_bond)
    right = left and _sweep(rights, charges, tolerance, max_bond)
    if not left or not right:
        return None
    # Hermitian A and B are held as Re + Im, so that sum(A * B) is the trace of their product.
    centre = [
        a.operators.reshape(len(a.operators), -1) @ b.operators.mT.reshape(len(b.operators), -1).T
        for a, b in zip(lefts, rights, strict=True)
    ]
    return PauliTrain(left, np.array(centre), right)


def _append_paulis(operators: np.ndarray, tensor: np.ndarray) -> np.ndarray:
    """Carry Hermitian operators (operator, bra, ket) over a site, once with each Pauli matrix.

    A Hermitian matrix is held as its real part plus its imaginary part, which loses nothing.
    """
    left, _, right = tensor.shape
    kets = operators.reshape(-1, left) @ tensor.transpose(1, 0, 2)
    bras = np.ascontiguousarray(tensor.conj().transpose(1, 2, 0))[:, None, None]
    (up_up, up_down), (down_up, down_down) = bras @ kets.reshape(2, -1, left, right)
    carried = np.empty((4, *up_up.shape), up_up.dtype)
    np.add(up_up, down_down, out=carried[0])
    np.add(up_down, down_up, out=carried[1])
    np.subtract(up_up, down_down, out=carried[3])
    if np.iscomplexobj(carried):
        carried[2] = 1j * (down_up - up_down)
        return carried.real - carried.imag.mT
    np.subtract(up_down.mT, down_up.mT, out=carried[2])
    return carried


class _Half:
    """One state's part in a sweep: the kept operators, seen in its Schmidt basis."""

    def __init__(
        self, tensors: Sequence[np.ndarray], spectra: Sequence[np.ndarray], weighted: bool
    ) -> None:
        self.tensors, self.spectra = tensors, spectra
        self.weighted = weighted  # whether the tensors already carry the Schmidt values
        self.operators = np.eye(len(tensors[0]))[None]

    def candidates(self, site: int, tolerance: float) -> np.ndarray:
        """Return each kept operator times each Pauli, over the Schmidt pairs that matter."""
        weights = np.outer(self.spectra[site], self.spectra[site]).ravel()
        self.pairs = np.flatnonzero(weights > tolerance * _PAIR_MARGIN)
        self.scale = 1.0 if self.weighted else weights[self.pairs]
        carried = _append_paulis(self.operators, self.tensors[site])
        return carried.reshape(-1, len(weights)).take(self.pairs, axis=1) * self.scale

    def keep(self, site: int, operators: np.ndarray) -> None:
        size = len(self.spectra[site])
        self.operators = np.zeros((len(operators), size, size))
        self.operators.reshape(len(operators), -1)[:, self.pairs] = operators / self.scale


def _sweep(
    halves: list[_Half], pauli_charges: np.ndarray, tolerance: float, max_bond: int
) -> tuple[np.ndarray, ...] | None:
    tensors = []
    charges = np.zeros(1, dtype=int)
    for site in range(len(halves[0].tensors)):
        parts = [half.candidates(site, tolerance) for half in halves]
        # Relative to a pure product state, whose damped norm grows by this factor at each site.
        threshold = tolerance**2 * (1 + _DAMPING**2) ** (site + 1)
        damping = np.array([1, _DAMPING, _DAMPING, _DAMPING]).repeat(len(charges))
        row_charges = (pauli_charges[:, None] ^ charges).ravel()
        basis, kept, charges = _leading_rows(
            np.hstack(parts) * damping[:, None], row_charges, threshold
        )
        if len(kept) > max_bond:
            return None
        ends = np.cumsum([part.shape[1] for part in parts])
        for half, operators in zip(halves, np.split(kept, ends[:-1], axis=1), strict=True):
            half.keep(site, operators)
        tensor = (basis / damping).reshape(len(kept), 4, -1).transpose(2, 1, 0)
        tensors.append(np.ascontiguousarray(tensor))
    return tuple(tensors)


def _leading_rows(
    matrix: np.ndarray, charges: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the left singular vectors above a squared threshold, their rows and their charges."""
    bases, products, weights, new_charges = [], [], [], []
    for charge in np.unique(charges):
        rows = np.flatnonzero(charges == charge)
        block = matrix[rows]
        wide = block.shape[0] <= block.shape[1]
        values, vectors = scipy.linalg.eigh(
            block @ block.T if wide else block.T @ block, driver="evd", check_finite=False
        )
        values, vectors = values[values > threshold], vectors[:, values > threshold]
        if not wide:
            vectors = np.linalg.qr(block @ vectors[:, ::-1])[0][:, ::-1]
        bases.append(np.zeros((len(values), len(matrix))))
        bases[-1][:, rows] = vectors.T
        products.append(np.ascontiguousarray(vectors.T) @ block)
        weights.append(values)
        new_charges.append(np.full(len(values), charge))
    order = np.argsort(-np.concatenate(weights), kind="stable")
    return np.vstack(bases)[order], np.vstack(products)[order], np.concatenate(new_charges)[order]


def _pauli_charges(states: Sequence[Mps]) -> np.ndarray:
    """Label I, X, Y and Z by the symmetries that all the states have.

    Operators of different charge are kept apart, which only saves time: a wrong label would make
    the train larger, never wrong.
    """
    coefficients = np.random.default_rng(0).normal(scale=0.3, size=(states[0].sites, 1, 4))
    coefficients[..., 0] = 1
    probes = np.concatenate([coefficients, coefficients * _SYMMETRIES], axis=1)
    factors = np.tensordot(probes, np.array(list(PAULI.values())), 1)
    values = np.array([state.product_expectations(factors) for state in states])
    held = np.isclose(values[:, 1:], values[:, :1], rtol=1e-7, atol=0).all(axis=0)
    return (_SYMMETRIES[held].T < 0) @ (1 << np.arange(held.sum()))
