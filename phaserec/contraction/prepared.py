"""The states that layered circuits prepare: as vectors, as overlaps, or as MPS tensors."""

from typing import Any

import jax
import jax.numpy as jnp

from phaserec.circuits.feature_maps import Layers
from phaserec.contraction.network import Legs, Network, contract, plan
from phaserec.core.resources import require_memory

_Terms = list[tuple[Any, Legs]]


def vectors(layers: Layers) -> jax.Array:
    """Return the states (row, basis)."""
    qubits = range(layers.gates.shape[1])
    terms = [term for qubit in qubits for term in _column(layers, qubit, "ket")]
    states = _contracted(terms, ("ket", *(f"out{qubit}" for qubit in qubits)))
    return states.reshape(len(states), -1)


def overlaps(layers: Layers) -> jax.Array:
    """Return <i|j> for every pair of rows, at a cost that is linear in the qubits."""
    conjugate = jax.tree.map(jnp.conj, layers)
    terms = [
        term
        for qubit in range(layers.gates.shape[1])
        for term in _column(layers, qubit, "ket") + _column(conjugate, qubit, "bra")
    ]
    return _contracted(terms, ("bra", "ket"))


def mps_tensors(layers: Layers) -> list[jax.Array]:
    """Return the tensors (row, left, physical, right) of an open chain.

    A bond carries the values that the qubit on its right has at each coupling.
    """
    depth, qubits, rows = layers.gates.shape[:3]
    tensors = []
    for qubit in range(qubits):
        left, right = (
            [_wire(layers, layer, site, "ket") for layer in range(depth - 1) if 0 < site < qubits]
            for site in (qubit, qubit + 1)
        )
        tensor = _contracted(_column(layers, qubit, "ket"), ("ket", *left, f"out{qubit}", *right))
        tensors.append(tensor.reshape(rows, 2 ** len(left), 2, 2 ** len(right)))
    return tensors


def _wire(layers: Layers, layer: int, qubit: int, side: str) -> str:
    """Name a qubit's value after a layer's gate. A diagonal gate reads it without changing it."""
    depth, qubits = layers.gates.shape[:2]
    return f"out{qubit}" if layer == depth - 1 else f"{side}{layer}_{qubit % qubits}"


def _column(layers: Layers, qubit: int, side: str) -> _Terms:
    """Return a qubit's gates and its couplings to the next. The leg `side` runs over the rows."""
    wires = [_wire(layers, layer, qubit, side) for layer in range(len(layers.gates))]
    first, *later = jnp.unstack(layers.gates[:, qubit])
    terms: _Terms = [(first[..., 0], (side, wires[0]))]
    terms += [(gate, (side, wires[n + 1], wires[n])) for n, gate in enumerate(later)]
    if qubit < layers.couplings.shape[1]:
        for layer, coupling in enumerate(jnp.unstack(layers.couplings[:, qubit])):
            legs = (side, wires[layer], _wire(layers, layer, qubit + 1, side))
            terms.append((coupling, legs[-coupling.ndim :]))
    return terms


def _contracted(terms: _Terms, output: Legs) -> jax.Array:
    arrays, legs = zip(*terms, strict=True)
    network = Network(legs, tuple(array.shape for array in arrays), output)
    needed = 2 * 16 * plan(network).entries_written
    require_memory(needed, "this embedding", "use fewer layers, or a smaller batch")
    return contract(network, arrays)
