"""Recognising a symmetry-protected phase: the outputs, the transition and the copies needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from phaserec.learning.crossings import crossings, phase_boundaries, varying
from phaserec.learning.results import Results, Series
from phaserec.learning.spt import THRESHOLD, copies_needed, spt_class
from phaserec.reports import charts
from phaserec.reports.curves import styled


@dataclass(frozen=True)
class _Line:
    """A fixed test's mean output along one parameter, in order."""

    series: Series
    parameter: str
    values: np.ndarray
    outputs: np.ndarray
    inside: np.ndarray  # whether each state is labelled as SPT

    @property
    def edges(self) -> list[float]:
        return phase_boundaries(self.series.tested[0])

    def table(self) -> pd.DataFrame:
        copies = np.where(self.inside, copies_needed(self.outputs), np.nan)
        columns = {self.parameter: self.values, "output": self.outputs, "copies_needed": copies}
        return pd.DataFrame({"learner": self.series.learner, **self.series.axes, **columns})

    def transitions(self) -> Iterator[dict[str, Any]]:
        """Yield where it leaves the SPT phase at each end, by two definitions."""
        threshold, inside = self.series.fits[THRESHOLD][0], np.flatnonzero(self.inside)
        middle = inside[len(inside) // 2] if len(inside) else None
        for edge in self.edges if middle is not None else ():
            rising = bool(edge < self.values[middle])
            side = np.sign(self.values - self.values[middle]) != (1 if rising else -1)
            values, first = np.unique(self.values[side], return_index=True)
            outputs = self.outputs[side][first]
            (crossing,) = crossings(values, outputs[None] - threshold + 0.5, rising)
            steepest = np.abs(np.diff(outputs) / np.diff(values)).argmax()
            yield {
                "learner": self.series.label,
                "sees": self.series.sees,
                "labels change": edge,
                "crosses the threshold": crossing,
                "steepest": values[steepest : steepest + 2].mean(),
            }


def _line(series: Series) -> _Line | None:
    states, chances = series.tested
    if THRESHOLD not in series.fits or len(names := varying(states)) != 1:
        return None
    spt = spt_class(series.states.class_names)
    order = np.argsort(states.parameters[names[0]], kind="stable")
    values, outputs = states.parameters[names[0]][order], 2 * chances[0, order, spt] - 1
    return _Line(series, names[0], values, outputs, states.labels[order] == spt)


def exhibits(results: Results) -> Iterator[charts.Exhibit]:
    for ending, group in styled(results):
        lines = [(line, style) for series, style in group if (line := _line(series))]
        if lines:
            yield _outputs(ending, lines)
        if found := [row for line, _ in lines for row in line.transitions()]:
            yield _transitions(ending, pd.DataFrame(found))


def _outputs(ending: str, lines: list[tuple[_Line, dict[str, Any]]]) -> charts.Exhibit:
    figure, (left, right) = charts.panels(2, height=3.2)
    tables = [line.table() for line, _ in lines]
    for (line, style), table in zip(lines, tables, strict=True):
        left.plot(line.values, line.outputs, markersize=2.5, **style)
        right.plot(line.values, table["copies_needed"], markersize=2.5, **style)
    first = lines[0][0]
    for axes, label in ((left, "mean output, ⟨O⟩"), (right, "copies needed")):
        axes.set(xlabel=first.parameter, ylabel=label)
        for edge in first.edges:
            axes.axvline(edge, color=charts.GREY, linestyle=":", linewidth=0.9)
    right.set_ylim(bottom=0)
    charts.shared_legend(figure)
    caption = (
        "Left: the mean of each test's ±1 output, computed exactly. Right: the copies of an SPT "
        "state that tell this mean from 0 with 95% confidence; an output of 1 needs 6.2. Dotted "
        "lines mark where the labels change."
    )
    title = "Recognising the SPT phase"
    return charts.chart(f"spt-outputs{ending}", title, caption, figure, pd.concat(tables))


def _transitions(ending: str, numbers: pd.DataFrame) -> charts.Exhibit:
    caption = (
        "The crossing is interpolated between neighbouring states. The steepest point needs no "
        "threshold, but is only as fine as the grid."
    )
    shown = numbers.copy()
    shown[numbers.columns[2:]] = numbers.iloc[:, 2:].map(lambda x: f"{x:.4f}".replace("nan", "–"))
    title = "Where the SPT phase ends"
    return charts.Exhibit(f"spt-transition{ending}", title, caption, numbers, shown=shown)
