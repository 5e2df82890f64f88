"""Two-qubit gates as products of Pauli rotations, and their Pauli transfer matrices."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from phaserec.states.mps import PAULI

# A rotation exp(-i angle P / 2) about each, applied in this order, reaches every two-qubit gate.
GENERAL = ("XI", "IX", "YI", "IY", "ZI", "IZ", "XY", "YX", "ZZ", "XZ", "ZX", "YZ", "ZY", "XX", "YY")
# These reach every gate that commutes with ZZ.
PARITY_PRESERVING = ("ZI", "IZ", "XY", "YX", "XX", "YY", "ZZ")


def pauli_matrix(letters: str) -> np.ndarray:
    return functools.reduce(np.kron, [PAULI[letter] for letter in letters]).astype(complex)


def pauli_basis(qubits: int) -> np.ndarray:
    """Return every Pauli string's matrix, in the order II..I, II..X, II..Y, II..Z, and so on."""
    return np.array([pauli_matrix("".join(s)) for s in itertools.product(PAULI, repeat=qubits)])


def unitaries(angles: jax.Array, generators: tuple[str, ...]) -> jax.Array:
    """Return the gates (gate, 4, 4) for angles (gate, generator)."""
    paulis = np.array([pauli_matrix(letters) for letters in generators])
    halves = angles.T[:, :, None, None] / 2
    rotations = jnp.cos(halves) * np.eye(4) - 1j * jnp.sin(halves) * paulis[:, None]

    def apply(product: jax.Array, rotation: jax.Array) -> tuple[jax.Array, None]:
        return (rotation[..., None] * product[:, None]).sum(axis=2), None

    return jax.lax.scan(apply, rotations[0], rotations[1:])[0]


def transfer_matrices(gates: jax.Array) -> jax.Array:
    """Return the real matrices (gate, out, in) that act on Pauli expectations as the gates do."""
    size = gates.shape[-1]
    basis = pauli_basis(size.bit_length() - 1).reshape(size**2, size**2)
    doubled = gates[:, :, None, :, None] * gates.conj()[:, None, :, None, :]
    return (basis.conj() @ doubled.reshape(-1, size**2, size**2) @ basis.T).real / size
