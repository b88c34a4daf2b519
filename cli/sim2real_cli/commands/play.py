"""The `play` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_agents.evaluation.video import env_to_film, film
from sim2real_agents.jobs.folders import reserved
from sim2real_agents.jobs.stopping import stoppable
from sim2real_agents.videos import write_video
from sim2real_envs.errors import check_count

from ..options import PolicyCommand, new_name


@dataclass(kw_only=True)
class Play(PolicyCommand):
    """Film a policy, with the mask and waypoint that it sees."""

    video: Path | None = None
    """A new .mp4, .webm or .gif file. The default is under runs/."""
    episodes: int = 1
    seed: int = EVALUATION_SEED

    def run(self) -> dict[str, Any]:
        policy, path = self.load_to_score(), self.video or new_name("play", ".mp4")
        first = check_count("seed", self.seed, 0, 2**62)
        with stoppable(), reserved(path), env_to_film(policy, **self.keywords) as env:
            frames = film(policy, env, range(first, first + check_count("episodes", self.episodes)))
            write_video(path, frames, env.metadata["render_fps"])
        return {"video": str(path)}
