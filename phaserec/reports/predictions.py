"""Predictions across a phase diagram."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from phaserec.reports import charts
from phaserec.reports.results import Results, Series
from phaserec.reports.statistics import mean_and_interval
from phaserec.states.ensemble import UNLABELLED, Ensemble


def varying(states: Ensemble) -> list[str]:
    return [name for name, values in states.parameters.items() if np.ptp(values) > 0]


def boundaries(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the midpoints between neighbouring labelled values of different classes."""
    order = [index for index in np.argsort(values, kind="stable") if labels[index] != UNLABELLED]
    values, labels = values[order], labels[order]
    return ((values[1:] + values[:-1]) / 2)[labels[1:] != labels[:-1]]


def line_predictions(results: Results) -> Iterator[charts.Chart]:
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
    edges = boundaries(values, states.labels[order])
    for edge in edges if len(edges) < 8 else ():
        axes.axvline(edge, color=charts.GREY, linestyle=":", linewidth=0.9)
    axes.set(xlabel=parameter, ylim=(-0.02, 1.02), title=series.label)
    return pd.concat(tables)
