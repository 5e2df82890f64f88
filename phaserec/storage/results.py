"""Results files: a study's rows, splits and predictions."""

import json
from pathlib import Path

import pandas as pd

from phaserec.core.files import PathLike
from phaserec.reports.results import Results, Series
from phaserec.storage import netcdf
from phaserec.storage.pieces import read_outlines, write_outlines

_DIMENSIONS = {
    "train_count": ("fit", "state"),
    "probability": ("fit", "state", "class"),
    "test_probability": ("fit", "test_state", "class"),
}


def save_results(results: Results, path: Path) -> None:
    with netcdf.create_file(path, "results") as file:
        texts = {"title": results.title, "description": results.description, "study": results.study}
        netcdf.write_attributes(file, {**texts, "expected_rows": results.expected_rows})
        for name, column in results.rows.items():
            netcdf.write_variable(file, name, column.to_numpy(), ("row",))
        for number, series in enumerate(results.series):
            group = file.create_group(f"series_{number}", track_order=True)
            settings = {"axes": json.dumps(series.axes), "settings": json.dumps(series.settings)}
            netcdf.write_attributes(
                group, {"learner": series.learner, "sees": series.sees, **settings}
            )
            for name, values in series.fits.items():
                netcdf.write_variable(group, name, values, _DIMENSIONS.get(name, ("fit",)))
            write_outlines(group, series.states, series.test_states)


def load_results(path: PathLike) -> Results:
    """Read a `results.h5`, or the one in a run's folder."""
    path = Path(path) / "results.h5" if Path(path).is_dir() else Path(path)
    with netcdf.open_file(path, "results") as file:
        stored = netcdf.read_attributes(file)
        rows = pd.DataFrame(netcdf.read_arrays(file))
        rows["converged"] = rows["converged"].astype(bool)
        series = [
            Series(
                group.attrs["learner"],
                json.loads(group.attrs["axes"]),
                group.attrs["sees"],
                json.loads(group.attrs["settings"]),
                *read_outlines(group),
                netcdf.read_arrays(group),
            )
            for name, group in file.items()
            if name.startswith("series_")
        ]
    texts = (stored["title"], stored["description"], stored["study"])
    return Results(*texts, rows, stored["expected_rows"], series)
