"""Commands that make and check files of states."""

from pathlib import Path
from typing import Any

import click

import phaserec
from phaserec_cli import options


@click.command()
@click.option("--model", default="ising", show_default=True, help="The Hamiltonian.")
@click.option("--sites", type=int, required=True, help="The chain's length.")
@click.option("--boundary", default="open", show_default=True, metavar="open|periodic")
@click.option(
    "--param",
    "parameters",
    multiple=True,
    metavar="NAME=VALUES",
    help="h=0.5, h=0.5,1,1.5 or h=0:2:101. Several make a grid, the last varying fastest.",
)
@click.option("--cutoff", type=float, help="The least Schmidt weight kept.  [default: 1e-12]")
@options.output("dataset", required=False)
@options.force
@click.option("--part", metavar="INDEX/COUNT", help="Only put this share of the grid in the cache.")
@options.workers
def generate(
    parameters: tuple[str, ...], output: Path | None, force: bool, part: str | None, **chain: Any
) -> None:
    """Compute ground states as MPS."""
    if (output is None) == (part is None):
        raise click.UsageError("give -o FILE, or --part to fill only the cache, but not both")
    arguments = options.given(parameters=options.assignments(parameters), **chain)
    if part:
        new = phaserec.generate_part(phaserec.Part.parse(part), **arguments)
        click.echo(f"part {part}: {new} new states are in the cache")
    else:
        states = phaserec.generate(**arguments, output=output, force=force)
        click.echo(f"{output}: {len(states)} states of {states.sites} sites")


@click.command()
@click.argument("file", type=options.PATH)
@options.as_json
def inspect(file: Path, as_json: bool) -> None:
    """Describe a dataset, model or results file."""
    options.show(phaserec.inspect(file), as_json)


@click.command()
@click.argument("file", type=options.PATH)
def verify(file: Path) -> None:
    """Recompute what a file claims, and fail if it is wrong."""
    click.echo(phaserec.verify(file))


COMMANDS = (generate, inspect, verify)
