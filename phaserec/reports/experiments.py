"""The figures and tables of the calculations that need no states."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from phaserec.information.qubit_learning import QubitLearning
from phaserec.learning.results import Results, series_label
from phaserec.reports import charts

_LEAST_ERROR = 1e-12


def lines(table: pd.DataFrame, keys: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """Return the label and the rows of each calculation at each point of these axes."""
    return [
        (series_label(name, dict(zip(keys[1:], point, strict=True))), rows)
        for (name, *point), rows in table.groupby(list(keys), sort=False)
    ]


def as_table(name: str, title: str, caption: str, table: pd.DataFrame) -> charts.Exhibit:
    def cell(value: Any) -> Any:
        return f"{value:.5g}".replace("nan", "–") if isinstance(value, float) else value

    return charts.Exhibit(name, title, caption, table, shown=table.map(cell))


def qubit_learning(results: Results) -> Iterator[charts.Exhibit]:
    table, keys = results.calculated("qubit-learning")
    if not len(table):
        return
    for ending, group in charts.batches(lines(table, keys), 6):
        figure, grid = charts.panels(len(group))
        for axes, (label, rows) in zip(grid, group, strict=True):
            for number, (strategy, both) in enumerate(rows.groupby("strategy", sort=False)):
                for priors, cells in both.groupby("priors"):
                    style, known = charts.style_of(number), priors == "known"
                    axes.axhline(
                        cells["constant"].iloc[0],
                        color=style["color"],
                        linestyle="-" if known else "--",
                        linewidth=0.8,
                    )
                    axes.errorbar(
                        cells["n"],
                        cells["simulated"],
                        1.96 * cells["standard_error"],
                        label=f"{strategy}, {priors} priors",
                        linestyle="",
                        fillstyle="full" if known else "none",
                        **style,
                    )
            axes.set(xscale="log", xlabel="labelled copies, n", ylabel="n × excess risk")
            axes.set(title=label, ylim=(0, None))
        charts.shared_legend(figure)
        caption = (
            "Simulations, with 95% intervals, and the constants that they tend to: solid for known "
            "priors and dashed for unknown. The optimal strategy is sampled in its Gaussian limit, "
            "so its points are not those of a real measurement at small n."
        )
        numbers = pd.concat([rows for _, rows in group])
        title = "Learning to classify two qubit states"
        yield charts.chart(f"qubit-learning{ending}", title, caption, figure, numbers)
    largest = QubitLearning.printed_rows(table, keys)
    caption = "n times the excess risk: its limit, and the simulation at the largest n."
    yield as_table("qubit-constants", "Excess-risk constants", caption, largest)


def pattern_reading(results: Results) -> Iterator[charts.Exhibit]:
    table, keys = results.calculated("pattern-reading")
    if not len(table):
        return
    table = table.reindex(
        columns=[*keys, "F", "distance", "lower", "optimal", "pixelwise", "upper"]
    )
    views = [
        (name, rows, x, other)
        for name, rows in table.groupby("calculation", sort=False)
        for x, other in (("distance", "F"), ("F", "distance"))
        if rows[x].nunique() > 1
    ]
    for ending, group in charts.batches(views, 6):
        figure, grid = charts.panels(len(group), height=3.2)
        for axes, (name, rows, x, other) in zip(grid, group, strict=True):
            _draw_errors(axes, rows, x, other)
            axes.set_title(name)
        caption = (
            "Solid: the best joint measurement of pure outputs. Dashed: each pixel decided alone. "
            "Shaded: the bounds, which hold for any outputs of that fidelity, mixed ones too."
        )
        yield charts.chart(f"pattern-reading{ending}", "Reading patterns", caption, figure, table)
    caption = "F is the root fidelity of a pixel's outputs; distance is the least between classes."
    yield as_table("pattern-errors", "Errors in reading patterns", caption, table)


def _draw_errors(axes: Any, rows: pd.DataFrame, x: str, other: str) -> None:
    values = np.unique(rows[other])
    values = values[np.unique(np.linspace(0, len(values) - 1, 4).round().astype(int))]
    for value, colour in zip(values, charts.shades(len(values)), strict=True):
        cells = rows[rows[other] == value].sort_values(x)
        band = (cells[x], cells["lower"], cells["upper"])
        axes.fill_between(*band, color=colour, alpha=0.15, linewidth=0)
        axes.plot(cells[x], cells["optimal"], ".-", color=colour, label=f"{other} = {value:.3g}")
        axes.plot(cells[x], cells["pixelwise"], "--", color=colour)
    axes.set(xlabel={"F": "fidelity of a pixel's outputs, F", "distance": "Hamming distance"}[x])
    axes.set(yscale="log", ylabel="error", ylim=(max(rows["lower"].min() / 2, _LEAST_ERROR), 1))
    axes.locator_params("x", integer=x == "distance")
    axes.legend(fontsize=8)


def statistical_queries(results: Results) -> Iterator[charts.Exhibit]:
    table, keys = results.calculated("statistical-query")
    if not len(table):
        return
    swept = [key for key in keys[1:] if table[key].nunique() > 1 and table[key].dtype.kind in "if"]
    title = "Shots for a statistical query"
    if swept and np.isfinite(table["query_shots"]).any():
        figure, (axes,) = charts.panels(1)
        for number, (label, rows) in enumerate(lines(table, [k for k in keys if k != swept[0]])):
            axes.plot(rows[swept[0]], rows["query_shots"], label=label, **charts.style_of(number))
        axes.set(xlabel=swept[0], ylabel="shots a query", yscale="log")
        charts.shared_legend(figure)
        caption = "Hoeffding's count, which diverges as the bias nears the tolerance."
        yield charts.chart("query-shots", title, caption, figure, table)
    caption = (
        "The share of simulated runs in which every answer was within the tolerance, and in which "
        "the parity was learned. Where no number of shots is enough, they are for unlimited shots."
    )
    yield as_table("parity-learning", "Learning a parity from queries", caption, table)
