"""The `read-boards` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents import load_reader
from sim2real_bridges.recordings.inputs import named_pictures

from ..options import Command


@dataclass(kw_only=True)
class ReadBoards(Command):
    """Read the clue board in each picture. One with no legible board gives null."""

    input: Annotated[Path, tyro.conf.Positional, tyro.conf.arg(metavar="INPUT")]
    """A picture, a folder, a video or a bag. A picture may be cropped to the plate."""
    topic: str | None = None
    """Which of a bag's pictures. The default is its only colour topic."""
    policy: str = "detective"
    """Whose reader to use."""

    def run(self) -> dict[str, Any]:
        reader, boards = load_reader(self.policy), {}
        for name, picture in named_pictures(self.input, self.topic, with_suffixes=True):
            reading = reader(picture[None])[0]
            boards[name] = reading and {"context": reading.context, "clue": reading.clue}
        return boards
