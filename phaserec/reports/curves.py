"""Learning curves."""

from collections.abc import Iterator

import pandas as pd

from phaserec.reports import charts
from phaserec.reports.results import Results, select

_MAX_PANELS = 8


def learning_curves(results: Results) -> Iterator[charts.Chart]:
    column, name = results.scored
    every = sorted(set(results.rows["shots"]))
    shots = every if len(every) <= _MAX_PANELS else [*every[:: len(every) // 7 + 1][:7], every[-1]]
    for ending, group in charts.batches(results.series, len(charts.COLOURS)):
        figure, grid = charts.panels(len(shots), sharey=True)
        tables = [select(results.summary, series) for series in group]
        for axes, count in zip(grid, shots, strict=True):
            for number, (series, table) in enumerate(zip(group, tables, strict=True)):
                cells = table[table["shots"] == count]
                style = charts.style_of(number)
                charts.draw_means(
                    axes, cells["samples"], cells, column, label=series.label, **style
                )
            charts.count_axis(axes, results.rows["samples"].unique(), "training states a class, T")
            charts.percent_axis(axes, name if axes.get_subplotspec().is_first_col() else "")  # type: ignore[union-attr]
            axes.set_title(charts.shots_text(count))
        grid[0].set_ylim(bottom=0)
        charts.shared_legend(figure)
        caption = f"Mean {name} over the repeats, with 95% bootstrap intervals."
        yield charts.chart(
            f"learning-curves{ending}", "Learning curves", caption, figure, pd.concat(tables)
        )
