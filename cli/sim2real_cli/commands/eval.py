"""The `eval` command."""

from dataclasses import dataclass
from typing import Any

from sim2real_agents import evaluate
from sim2real_agents.evaluation.episodes import EVALUATION_SEED, evaluate_on

from ..options import ClusterOptions, PolicyCommand


@dataclass(kw_only=True)
class Eval(PolicyCommand, ClusterOptions):
    """Measure a policy's success rate, with its 95% interval."""

    episodes: int = 100
    seed: int = EVALUATION_SEED
    """Episode i has this seed plus i."""

    def run(self) -> dict[str, Any]:
        policy = self.load_to_score()
        if self.ray:
            return evaluate_on(self.workers(), policy, self.episodes, self.seed, self.keywords)
        return evaluate(policy, self.episodes, self.seed, **self.keywords)
