"""Predictions across a phase diagram."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from phaserec.learning.crossings import phase_boundaries, varying
from phaserec.learning.results import Results, Series
from phaserec.learning.statistics import mean_and_interval
from phaserec.reports import charts


def line_predictions(results: Results) -> Iterator[charts.Exhibit]:
    """For one varying parameter: the chance of each outcome along it."""
    drawable = [series for series in results.series if len(varying(series.tested[0])) == 1]
    for ending, group in charts.batches(drawable, 12):
        figure, grid = charts.panels(len(group), sharey=True)
        tables = [_draw_line(axes, series) for axes, series in zip(grid, group, strict=True)]
        charts.shared_legend(figure)
        caption = (
            "The chance of each outcome in a single shot, averaged over the repeats, with 95% "
            "bootstrap bands. Dotted lines mark where the labels change."
        )
        title = "Prediction across the transition"
        yield charts.chart(f"prediction{ending}", title, caption, figure, pd.concat(tables))


def _draw_line(axes: Axes, series: Series) -> pd.DataFrame:
    states, probabilities = series.tested
    (parameter,) = varying(states)
    order = np.argsort(states.parameters[parameter], kind="stable")
    values, names = states.parameters[parameter][order], series.states.class_names
    counts = np.unique(series.fits["samples"])
    if len(names) == 2:
        curves = [
            (n, 1, f"T = {n}", c) for n, c in zip(counts, charts.shades(len(counts)), strict=True)
        ]
        axes.set_ylabel(f"chance of “{names[1]}”")
    else:
        curves = [
            (counts[-1], k, name, charts.style_of(k)["color"]) for k, name in enumerate(names)
        ]
        axes.set_ylabel(f"chance at T = {counts[-1]}")
    tables = []
    for samples, outcome, label, colour in curves:
        chances = probabilities[series.fits["samples"] == samples, :, outcome][:, order]
        mean, low, high = mean_and_interval(chances)
        axes.plot(values, mean, color=colour, label=label)
        axes.fill_between(values, low, high, color=colour, alpha=0.2, linewidth=0)
        keys = {"learner": series.learner, **series.axes, "samples": samples, "class": outcome}
        tables.append(
            pd.DataFrame({**keys, parameter: values, "p": mean, "p_low": low, "p_high": high})
        )
    edges = phase_boundaries(states)
    for edge in edges if len(edges) < 8 else ():
        axes.axvline(edge, color=charts.GREY, linestyle=":", linewidth=0.9)
    axes.set(xlabel=parameter, ylim=(-0.02, 1.02), title=series.label)
    return pd.concat(tables)
