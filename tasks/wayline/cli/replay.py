"""`replay`: sends recorded data to a collector."""

from pathlib import Path
from typing import Annotated

import typer

from wayline.cli import options
from wayline.cli.collect import token
from wayline.datasets.files import load_dataset
from wayline.errors import SettingsError
from wayline.live.feeds import Playback, live_of
from wayline.live.settings import PORT
from wayline.services.state import LOOPBACK


def replay(
    file: options.DatasetFile,
    recording: Annotated[
        str | None, typer.Argument(metavar="RECORDING", help="A file, folder or glob. By default, source.path.")
    ] = None,
    url: Annotated[str, typer.Option("--url", metavar="URL", help="The collector.")] = f"http://{LOOPBACK}:{PORT}",
    day: options.Day = None,
    first: options.First = None,
    last: options.Last = None,
    rate: Annotated[float | None, typer.Option(min=0.001, metavar="N", help="Rows a second.")] = None,
    speed: Annotated[float | None, typer.Option(min=0.001, metavar="N", help="N times the recorded pace.")] = None,
    batch: Annotated[int, typer.Option(min=1, metavar="N", help="The most rows in a request.")] = Playback.batch,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Send positions in random order.")] = False,
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Send each position N times.")] = Playback.repeat,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Fixes the random order.")] = Playback.seed,
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="Taxis: whose fleet drives.")] = None,
    patience: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to retry a request.")] = 60,
) -> None:
    """Send recorded positions or taxi trips to a collector."""
    from wayline.live.sender import Sender

    period, dataset = options.period(day, first, last), load_dataset(file)
    if speed and (rate or shuffle):
        raise SettingsError("--speed follows the recorded times, so it cannot go with --rate or --shuffle")
    if not (recording or dataset.source.path):
        raise SettingsError(f"{dataset.file} is live and has no files. Name the recording after it.")
    if recording:
        recording = str(Path(recording).expanduser().absolute())
    playback = Playback(recording, period, rate, speed, batch, shuffle, repeat, seed, scenario)
    with Sender(url, token(), patience) as sender:
        print(live_of(dataset).replay(dataset, sender, playback))
