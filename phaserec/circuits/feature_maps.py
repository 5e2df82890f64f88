"""Circuits that prepare one state for each row of a table."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_SIGNS = np.array([1.0, -1.0])
_CZ = np.array([[1.0, 1.0], [1.0, -1.0]])
_HADAMARD = _CZ / np.sqrt(2)


class Layers(NamedTuple):
    """From all zeros: one-qubit gates, then diagonal gates on neighbours, and so on in turn.

    Link q joins qubits q and q + 1; with as many links as qubits, the last closes a ring.
    """

    gates: jax.Array  # (layer, qubit, row, out, in)
    couplings: jax.Array  # (layer - 1, link, first qubit, second qubit), or with rows after link


def reuploading(angles: jax.Array) -> Layers:
    """Ry then Rz on each qubit, with CZ on neighbours between layers.

    `angles` has the legs (y or z, layer, qubit, row).
    """
    cos, sin = jnp.cos(angles[0] / 2), jnp.sin(angles[0] / 2)
    turns = jnp.stack([jnp.stack([cos, -sin], -1), jnp.stack([sin, cos], -1)], -2)
    phases = jnp.exp(-0.5j * angles[1][..., None] * _SIGNS)
    layers, qubits = angles.shape[1:3]
    return Layers(phases[..., None] * turns, jnp.tile(_CZ, (layers - 1, qubits - 1, 1, 1)))


def zz_map(singles: jax.Array, pairs: jax.Array, layers: int) -> Layers:
    """Each layer is H, exp(i single Z) and exp(i pair Z Z). Angles have the rows first."""
    gate = jnp.exp(1j * singles.T[..., None, None] * _SIGNS[:, None]) * _HADAMARD
    coupling = jnp.exp(1j * pairs.T[..., None, None] * np.outer(_SIGNS, _SIGNS))
    idle = jnp.broadcast_to(jnp.eye(2), gate.shape)
    return Layers(jnp.stack([*[gate] * layers, idle]), jnp.stack([coupling] * layers))
