"""Commands that bring states in from other tools, and hand states, records and circuits to them."""

from pathlib import Path
from typing import Any

import click

import phaserec
from phaserec_cli import options


@click.command()
@click.argument("dataset", type=options.PATH)
@click.option("--shots", type=int, help="Measurements of each state in a fixed basis.")
@click.option("--basis", help="For shots: X, Y, Z, or a pattern such as ZX.  [default: Z]")
@click.option("--shadows", type=int, help="Snapshots of each state in random Pauli bases.")
@click.option("--seed", type=int, default=0, show_default=True)
@options.output("dataset")
@options.force
def measure(dataset: Path, **request: Any) -> None:
    """Add measurement shots or classical shadows to a dataset."""
    states = phaserec.measure(dataset, **request)
    counts = options.given(shots=request["shots"], snapshots=request["shadows"])
    added = " and ".join(f"{count} {name}" for name, count in counts.items())
    click.echo(f"{request['output']}: {added} of each of {len(states)} states")


COMMANDS = (measure,)
