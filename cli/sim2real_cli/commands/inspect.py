"""The `inspect` command."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from sim2real_agents.policies.bundle_files import MANIFEST
from sim2real_agents.policies.loading import load_bundle
from sim2real_bridges.profile import check_cameras, load_profile
from sim2real_bridges.recordings.inputs import UnknownKindError, describe
from sim2real_bridges.recordings.kinds import is_bag
from sim2real_envs.errors import UsageError, import_extra
from sim2real_envs.profiles import SHIPPED

from ..options import Command


@dataclass(kw_only=True)
class Inspect(Command):
    """Describe a bundle, a recording, a .demo, a bag, a picture or a video, or check a profile.

    A shipped profile is printed, to start your own from: sim2real inspect template > mine.toml
    """

    file: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="FILE")]

    def run(self) -> dict[str, Any]:
        path = Path(self.file)
        if self.file in SHIPPED:
            return {"kind": "profile", "report": SHIPPED[self.file].read_text(encoding="utf-8")}
        if path.suffix.lower() == ".toml":
            check_cameras(profile := load_profile(path))
            return {"kind": "profile"} | asdict(profile.robot)
        if (path / "data" / "metadata.json").is_file():
            return import_extra("sim2real_agents.recording", "teleop").describe(path)
        has_bundle = any((folder / MANIFEST).is_file() for folder in (path, path / "bundle"))
        if (is_bag(path) and not has_bundle) or (path.is_file() and path.suffix.lower() != ".json"):
            try:
                return describe(path)
            except UnknownKindError as error:
                raise UsageError(
                    f"{error}, a .demo, a .toml profile, or the unzipped folder of a bundle or a "
                    "recording"
                ) from error
        bundle = load_bundle(self.file)
        networks = {
            name: {"input": network.input.shape, "bytes": len(network.data)}
            for name, network in bundle.networks.items()
        }
        return (
            {"kind": "bundle", "uses_truth": bundle.uses_truth}
            | bundle.manifest()
            | {"networks": networks}
        )
