"""Convolution-and-pooling circuits, cut down to the gates that can affect the readout."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from phaserec.circuits.circuit import Circuit
from phaserec.core.errors import InputError

Sharing = Literal["none", "layer", "all"]

# Chains up to this long get the full depth by default.
_FULL_DEPTH_SITES = 16
_PRACTICAL_DEPTH = {True: 3, False: 4}  # with and without convolutions: 22 and 16 sites


@dataclass(frozen=True)
class Layout:
    """A circuit, the layer of each of its gates, and its place in a chain."""

    circuit: Circuit
    layers: tuple[int, ...]  # level l has the convolutions 2 l and the poolings 2 l + 1
    depth: int
    sites: int
    start: int
    full_depth: bool

    def seen(self, sites: int | None = None) -> range:
        """Return the sites that the circuit reads: on another chain, the central ones."""
        span = range(self.start, self.start + self.circuit.width)
        return moved_window(span, self.sites, sites or self.sites, self.full_depth)

    def slots(self, sharing: Sharing) -> np.ndarray:
        """Return which row of the angles each gate uses."""
        layers = np.array(self.layers)
        shared_by = {"none": np.arange(len(layers)), "layer": layers, "all": layers % 2}[sharing]
        return np.unique(shared_by, return_inverse=True)[1]

    def kept_after(self, level: int) -> tuple[int, ...]:
        """Return the wires that still matter after this many levels."""
        pairs = zip(self.circuit.wires, self.layers, strict=True)
        later = [wires for wires, layer in pairs if layer >= 2 * level]
        return tuple(sorted({*self.circuit.readout, *itertools.chain(*later)}))


def central_sites(width: int, sites: int) -> range:
    if width > sites:
        raise InputError(f"this model sees {width} sites and the states have only {sites}")
    return range((sites - width) // 2, (sites + width) // 2)


def moved_window(span: range, trained_sites: int, sites: int, whole_chain: bool) -> range:
    """Return where a model's window lies in a chain of another length: at its centre."""
    if sites == trained_sites:
        return span
    if whole_chain:
        raise InputError(
            f"this model is built for a whole chain of {trained_sites} sites and the states have "
            f"{sites}; train with a smaller depth to use it at other lengths"
        )
    return central_sites(len(span), sites)


def describe_sites(seen: range, sites: int) -> str:
    if len(seen) == sites:
        if sites < 2:
            return "the whole state"
        return f"all {sites} sites"
    return f"sites {seen.start} to {seen.stop - 1} ({len(seen)} of {sites}, counted from 0)"


def pooling_layout(sites: int, depth: int | None, classes: int, convolve: bool = True) -> Layout:
    """Return a QCNN, or without convolutions a tree.

    At each level a convolution joins the second and third of the remaining qubits, the fourth and
    fifth, and so on. A pooling gate then joins the first and second, the third and fourth, and so
    on, and keeps the first of each pair. The central survivors are read.

    >>> [pooling_layout(128, depth, 2).circuit.width for depth in (1, 2, 3, 4)]
    [4, 10, 22, 46]
    """
    bits = max(1, (classes - 1).bit_length())
    full = 0
    while _survivors(sites, full) > bits and _survivors(sites, full + 1) >= bits:
        full += 1
    if full == 0:
        raise InputError(f"{sites} sites are too few to pool and still read {classes} classes")
    if depth is None:
        practical = _PRACTICAL_DEPTH[convolve] - (bits > 2)
        depth = full if sites <= _FULL_DEPTH_SITES else min(full, practical)
    if depth > full:
        raise InputError(f"depth {depth} is too deep: {sites} sites pool at most {full} times")
    # The whole light cone, centred, where it fits. Otherwise the chain's ends cut it.
    wires, layers, readout = _light_cone((bits + 4) * 2**depth, depth, bits, convolve)
    span = _span(wires, readout)
    start = (sites - len(span)) // 2
    if len(span) > sites:
        wires, layers, readout = _light_cone(sites, depth, bits, convolve)
        span = _span(wires, readout)
        start = span.start
    circuit = Circuit(
        len(span),
        tuple((first - span.start, second - span.start) for first, second in wires),
        tuple(wire - span.start for wire in readout),
        classes,
    )
    return Layout(circuit, tuple(layers), depth, sites, start, depth == full)


def _survivors(sites: int, depth: int) -> int:
    return len(range(0, sites, 2**depth))


def _span(wires: list[tuple[int, int]], readout: range) -> range:
    used = [*readout, *itertools.chain(*wires)]
    return range(min(used), max(used) + 1)


def _light_cone(
    sites: int, depth: int, bits: int, convolve: bool
) -> tuple[list[tuple[int, int]], list[int], range]:
    gates = []
    remaining = range(sites)
    for level in range(depth):
        pairs = list(itertools.pairwise(remaining))
        gates += [(pair, 2 * level) for pair in pairs[1::2] if convolve]
        gates += [(pair, 2 * level + 1) for pair in pairs[::2]]
        remaining = remaining[::2]
    first = (len(remaining) - bits) // 2
    readout = remaining[first : first + bits]
    live, cone = set(readout), []
    for pair, layer in reversed(gates):
        if live.intersection(pair):
            live.update(pair)
            cone.append((pair, layer))
    return [pair for pair, _ in cone[::-1]], [layer for _, layer in cone[::-1]], readout
