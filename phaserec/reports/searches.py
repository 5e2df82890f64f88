"""The circuits that architecture searches found."""

from collections.abc import Iterator

from phaserec.learning.results import Results
from phaserec.reports import charts


def exhibits(results: Results) -> Iterator[charts.Exhibit]:
    yield from ()


def energies(results: Results) -> Iterator[charts.Exhibit]:
    yield from ()
