"""`sinc train`."""

import shlex
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from bridge._cli import flags, training_flags
from bridge._cli.bars import progress_bar
from bridge._cli.output import note, show, show_json
from bridge._cli.sources import bad_flags
from bridge._cli.training_flags import MAX_EPOCHS, MAX_RUNS, MAX_SEED, MAX_WORKERS
from formal.errors import one_of
from formal.languages.dyck import SEMI_DYCK1, language_named
from formal.network import GATES, Kind
from formal.specification import Specification
from neural.devices import cores, device_named
from neural.training.loop import has_kernel
from neural.training.recipe import LOSSES, Recipe
from neural.weights import STARTS, Architecture

_BATCH = 32


def train(
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.", metavar="FILE")],
    language: training_flags.Language = SEMI_DYCK1.name,
    kind: Annotated[str, typer.Option(help="relu, tanh, gru or lstm.", metavar="NAME")] = "relu",
    units: Annotated[int, typer.Option(min=1, max=4096, help="In each layer.")] = 1,
    layers: Annotated[int, typer.Option(min=1, max=16, help="Recurrent layers.")] = 1,
    loss: Annotated[str, typer.Option(help="mse or bce.", metavar="NAME")] = "mse",
    init: Annotated[str, typer.Option(help=f"{', '.join(STARTS)}.", metavar="NAME")] = "random",
    epochs: Annotated[int, typer.Option(min=1, max=MAX_EPOCHS, help="The best by validation loss is kept.")] = 30,
    learning_rate: Annotated[float, typer.Option(help="Adam's.")] = 0.01,
    batch_size: Annotated[
        int | None, typer.Option(min=1, max=10_000, help=f"By default 1 for one ReLU cell, else {_BATCH}.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="Sets the first weights and the data's order.")] = 0,
    data_seed: Annotated[int, typer.Option(min=0, max=MAX_SEED, help="As --seed of sinc dataset.")] = 0,
    runs: Annotated[int, typer.Option(min=1, max=MAX_RUNS, help="Train so many seeds, and write the best.")] = 1,
    keep: Annotated[Path | None, typer.Option(help="Write every run into this folder too.", metavar="DIR")] = None,
    device: training_flags.Device = "auto",
    threads: Annotated[int | None, typer.Option(min=1, max=MAX_WORKERS, help="For one cell; by default all.")] = None,
    json: flags.Json = False,
) -> None:
    """Train a network to count. By default it is the counting study's: one ReLU cell with two outputs."""
    with bad_flags():
        specification = Specification(language_named(language), "open")
        start = one_of("init", init, STARTS)
        architecture = Architecture(cast(Kind, one_of("kind", kind, GATES)), units, layers, bias=start != "correct")
        batch_size = batch_size or (1 if architecture.is_counter else _BATCH)
        recipe = Recipe(architecture, start, one_of("loss", loss, LOSSES), epochs, learning_rate, batch_size)
        from bridge._training import Training

        training = Training(recipe, specification, range(seed, seed + runs), data_seed, out, keep)
        device = device_named(device)
        training.check()
        if architecture.is_counter and batch_size == 1:
            warn_without_kernel(device)
        with progress_bar("Training") as progress:
            result = training.run(device, threads or cores(), progress)
    if json:
        show_json(result)
    else:
        show(_as_text(result, runs))
    if result["accuracy"]["validation"] < 0.5:
        note(f"It has not learnt to count, as many random starts do not. Try more of them, with --runs {32 * runs}.")


def warn_without_kernel(device: str) -> None:
    if not has_kernel(device):
        remedy = "install GCC or Clang, and then sinc again" if device == "cpu" else "install triton"
        note(f"The fused kernel is missing, so this will be very slow: {remedy}.")


def _as_text(result: dict[str, Any], runs: int) -> str:
    among = f" (the best of {runs:,} runs)" if runs > 1 else ""
    rows = (
        f"  {split:<12}{100 * accuracy:>7.1f} %{result['fpf'][split]:>10.1f}"
        for split, accuracy in result["accuracy"].items()
    )
    return "\n".join(
        [
            f"Wrote {result['model']}: seed {result['seed']}{among} at epoch {result['best_epoch']}, "
            f"with a validation loss of {result['validation_loss']:.3g}.\n",
            f"  {'Set':<12}{'Accuracy':>9}{'Mean FPF':>10}",
            *rows,
            f"\nFor a verdict: sinc verify {shlex.quote(result['model'])}",
        ]
    )
