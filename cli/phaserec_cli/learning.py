"""Commands that train and use one model."""

import math
from pathlib import Path
from typing import Any

import click

import phaserec
from phaserec_cli import options


@click.command()
@click.argument("dataset", type=options.PATH)
@click.option(
    "--learner",
    default="qcnn",
    show_default=True,
    help="qcnn, tree, count, helstrom, pgm, fidelity, kernel, or your own as MODULE:CLASS.",
)
@click.option("--depth", type=int, help="Levels of pooling.  [default: as deep as is practical]")
@click.option("--samples", type=int, help="Training states a class.  [default: all]")
@click.option("--steps", type=int, help="The most optimiser steps.  [default: 400]")
@click.option("--loss", metavar="linear|squared|log", help="[default: log]")
@click.option("--sharing", metavar="none|layer|all", help="Which gates are equal.  [default: none]")
@click.option("--parity", is_flag=True, default=None, help="Use gates that preserve Z parity.")
@click.option("--seed", type=int, default=0, show_default=True)
@options.settings
@options.output("model")
@options.force
def train(dataset: Path, output: Path, settings: dict[str, Any], **chosen: Any) -> None:
    """Train a classifier on a dataset."""
    if taken := {"dataset", "output", "learner", "samples", "seed", "force"} & set(settings):
        raise click.UsageError(f"{taken.pop()} has an option of its own, and cannot be --set")
    phaserec.train(dataset, output=output, **{**settings, **options.given(**chosen)})
    about = phaserec.inspect(output)
    depth = f" of depth {about['depth']}" if "depth" in about else ""
    ending = "" if about["converged"] else "; it has not converged, so more --steps may help"
    click.echo(f"{output}: a {about['learner']}{depth} that sees {about['sees']}{ending}")


@click.command()
@click.argument("model", type=options.PATH)
@click.argument("dataset", type=options.PATH)
@click.option(
    "--shots",
    type=float,
    multiple=True,
    default=(1, math.inf),
    help="Print the error at this many shots; repeatable.  [default: 1 and inf]",
)
@options.output("CSV of probabilities")
@options.force
def predict(
    model: Path, dataset: Path, shots: tuple[float, ...], output: Path, force: bool
) -> None:
    """Predict each state's phase."""
    from phaserec.learning.shots import checked_shots

    counts = [checked_shots(count) for count in shots]
    states = phaserec.load_dataset(dataset)
    prediction = phaserec.predict(model, states, output, force)
    click.echo(f"{output}: {len(states)} states")
    if (states.weights[states.labels >= 0] > 0).any():
        for count in counts:
            click.echo(f"error at S = {count:g}: {prediction.error(states, count):.4f}")


COMMANDS = (train, predict)
