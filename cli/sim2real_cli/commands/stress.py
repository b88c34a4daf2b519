"""The `stress` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sim2real_agents.evaluation.episodes import EVALUATION_SEED
from sim2real_agents.evaluation.stress.page import page
from sim2real_agents.evaluation.stress.sweep import stress
from sim2real_agents.jobs.folders import reserved
from sim2real_envs.files import atomically

from ..options import ClusterOptions, PolicyCommand, new_name


@dataclass(kw_only=True)
class Stress(PolicyCommand, ClusterOptions):
    """Find how far a robot may differ before a policy fails, and write the report as a web page."""

    robot: str | None = None
    """A profile to mark on each chart, and to try whole."""
    episodes: int | None = None
    """For each point. The default is 2 for the detective, 4 for the campus, and otherwise 16."""
    seed: int = EVALUATION_SEED
    out: Path | None = None
    """A new .html file. The default is under runs/."""

    def run(self) -> dict[str, Any]:
        path = self.out or new_name("stress", ".html")
        path = path if path.suffix.lower() in (".html", ".htm") else path / "report.html"
        with reserved(path):
            policy = self.load_to_score()
            report = stress(policy, self.workers(), self.episodes, self.seed, **self.keywords)
            with atomically(path) as scratch:
                scratch.write_text(page(Path(self.policy).name, report), encoding="utf-8")
        return {"page": str(path)} | report.summary()
