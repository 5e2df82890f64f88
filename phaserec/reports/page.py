"""The self-contained HTML report."""

import base64
import math
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd

from phaserec.reports import charts
from phaserec.reports.curves import learning_curves
from phaserec.reports.predictions import line_predictions
from phaserec.reports.results import Results, select
from phaserec.states.ensemble import UNLABELLED, Ensemble

_FIGURES = (learning_curves, line_predictions)
_MAX_TABLE_ROWS = 200


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[str]
    rows: list[list[Any]]


def render(results: Results) -> tuple[str, list[charts.Chart]]:
    with charts.mpl.rc_context(charts.STYLE):
        drawn = [chart for draw in _FIGURES for chart in draw(results)]
    loader = jinja2.PackageLoader("phaserec.reports", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    page = environment.get_template("page.html").render(
        results=results,
        setting=[_states_table(results), _learners_table(results)],
        charts=drawn,
        tables=[_errors_table(results)],
        limit=_MAX_TABLE_ROWS,
    )
    return page, drawn


def percent(cell: Any, column: str) -> str:
    mean, low, high = (100 * cell[f"{column}{end}"] for end in ("", "_low", "_high"))
    if math.isnan(mean):
        return "–"
    return f"{mean:.2f}%" if math.isnan(low) else f"{mean:.2f}% ({low:.2f} to {high:.2f})"


def _states_table(results: Results) -> Table:
    described = {
        (role, *_describe(states)): None
        for series in results.series
        for role, states in (("data", series.states), ("test", series.test_states))
        if states is not None
    }
    caption = "Every error below is an average over this distribution, and would change with it."
    header = ["role", "system", "distribution", "classes"]
    return Table("States", caption, header, [list(row) for row in described])


def _describe(states: Ensemble) -> tuple[str, str, str]:
    about = states.description
    system = [about.get("model"), f"{states.sites} sites", about.get("boundary")]
    hamiltonian = f": H = {about['hamiltonian']}" if "hamiltonian" in about else ""
    counts = pd.Series(states.labels).value_counts()
    classes = [f"{counts.get(label, 0)} {name}" for label, name in enumerate(states.class_names)]
    classes += [f"{counts[UNLABELLED]} unlabelled"] if UNLABELLED in counts else []
    distribution = about.get("distribution", f"the {len(states)} states given")
    return ", ".join(filter(None, system)) + hamiltonian, distribution, ", ".join(classes)


def _learners_table(results: Results) -> Table:
    rows = [
        [
            series.label,
            series.sees,
            ", ".join(f"{name} = {value}" for name, value in series.settings.items()),
            f"{series.fits['converged'].sum()} of {len(series.fits['converged'])}",
        ]
        for series in results.series
    ]
    return Table("Learners", "", ["learner", "sees", "settings", "fits converged"], rows)


def _errors_table(results: Results) -> Table:
    column, name = results.scored
    shots = sorted(set(results.rows["shots"]))
    rows = []
    for series in results.series:
        for samples, cells in select(results.summary, series).groupby("samples"):
            texts = [
                percent(cell, column) for cell in cells.sort_values("shots").to_dict("records")
            ]
            rows.append([series.label, samples, cells["repeats"].min(), *texts])
    header = ["learner", "T", "repeats", *map(charts.shots_text, shots)]
    return Table(
        name.capitalize(), "Means, with 95% bootstrap intervals over the repeats.", header, rows
    )
