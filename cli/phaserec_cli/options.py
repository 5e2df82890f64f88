"""Options and printing that several commands share."""

import json
import math
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
force = click.option("--force", is_flag=True, help="Replace the output if it exists.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
workers = click.option(
    "--workers", type=click.IntRange(min=1), help="Processes to use.  [default: the allowed CPUs]"
)
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda _context, _option, texts: {k: _typed(v) for k, v in assignments(texts).items()},
    help="Any other setting of a study file, such as restarts=3.",
)


def output(what: str, required: bool = True) -> Any:
    return click.option(
        "-o", "--output", type=PATH, required=required, help=f"The {what} to write."
    )


def assignments(texts: Iterable[str]) -> dict[str, str]:
    values = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or not name:
            raise click.UsageError(f"cannot read {text!r}; write NAME=VALUE")
        if name in values:
            raise click.UsageError(f"{name} is given twice")
        values[name] = value
    return values


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def with_settings(options: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    chosen = given(**options)
    for name in settings.keys() & {*chosen, "dataset", "table"}:
        raise click.UsageError(f"{name} has an option of its own, and cannot also be --set")
    return {**settings, **chosen}


def show(summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(_without_infinities(summary), indent=2))
        return
    width = max(map(len, summary))
    for name, value in summary.items():
        if value is not None:
            click.echo(f"{name:<{width}}  {_text(value)}")


def show_columns(summaries: Mapping[str, Mapping[str, Any]]) -> None:
    names = list(next(iter(summaries.values())))
    columns = [
        ["", *names],
        *([title, *map(_text, each.values())] for title, each in summaries.items()),
    ]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _typed(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _without_infinities(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_infinities(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
