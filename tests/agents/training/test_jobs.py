"""How a job is checked, before anything is learnt."""

import json
import shutil
from dataclasses import replace

import pytest

from checkout import ROOT
from sim2real_agents.training.job import Job, plan_for
from sim2real_agents.training.learners.recipes import PpoRecipe
from sim2real_agents.training.learners.rl import PpoLearner
from sim2real_agents.training.learners.table import LEARNERS
from sim2real_agents.training.train import open_run, train
from sim2real_envs import TASKS, UsageError, registry
from sim2real_envs.line.task import LineFollowingVectorEnv

RECORDED = {"algo": "bc", "recordings": ("recording",)}
STORED = Job("line", "ppo", 0, {"line": "paper"}, {"steps": 60_000, "width": 16}, "waypoints")


@pytest.mark.parametrize(
    ("task", "change", "idle", "useful"),
    [
        ("detective", {"letter_steps": 9}, {"algo": "ppo"}, {}),
        ("line", {"mask_noise": 1}, {"algo": "sac", "observation": "pixels"}, {"algo": "sac"}),
        ("campus", {"mask_noise": 1}, RECORDED, {"algo": "bc"}),
        ("campus", {"street": True}, {"observation": "waypoints"}, {}),
        ("detective", {"network": "paper"}, {"observation": "masks"}, {}),
        ("detective", {"disguise": True}, {"observation": "waypoints"}, {}),
        ("line", {"disguise": True}, {"algo": "bc"}, RECORDED),
        ("line", {"white_frames": 200}, {}, {"algo": "rara"}),
        *[
            ("line", {key: 1}, RECORDED, {"algo": "bc"})
            for key in ("frames", "memory", "wobble", "longest_steps")
        ],
    ],
)
def test_a_key_is_refused_only_where_it_would_do_nothing(task, change, idle, useful):
    with pytest.raises(UsageError, match=f"{min(change)} would do nothing, because"):
        plan_for(Job(task, changes=change, **idle))
    plan_for(Job(task, **idle))
    assert vars(plan_for(Job(task, changes=change, **useful)).recipe).items() >= change.items()


def test_a_task_with_no_reader_refuses_its_steps():
    with pytest.raises(UsageError, match="no reader"):
        plan_for(Job("line", "bc", changes={"letter_steps": 9}, observation="pixels"))


def test_the_small_network_has_the_detective_learn_from_masks():
    plan = plan_for(Job("detective", changes={"network": "small"}))
    assert (plan.observation, plan.recipe.disguise) == ("masks", False)


def test_a_misspelt_key_gets_a_suggestion():
    with pytest.raises(UsageError, match="did you mean mask_steps"):
        plan_for(Job("line", changes={"mask_step": 9}))


@pytest.mark.parametrize("name", list(TASKS))
def test_a_renamed_task_keeps_its_training(name, monkeypatch):
    monkeypatch.setattr(registry, "TASKS", dict(TASKS))
    monkeypatch.setattr("gymnasium.registry", dict(registry.gymnasium.registry))
    monkeypatch.setattr("gymnasium.envs.registration.registry", registry.gymnasium.registry)
    registry.register_task(type("Mine", (registry.task_type(name),), {"name": "mine"}))
    theirs, mine = plan_for(Job(name)), plan_for(Job("mine"))
    assert mine.settings() == theirs.settings() | {"task": "mine"}
    assert type(mine.training) is type(theirs.training)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / "v1" / "run", tmp_path / "run")


def test_a_stored_run_survives_changed_defaults(stored, monkeypatch):
    tuned = LEARNERS["ppo"]._replace(recipe=PpoRecipe(gamma=0.5, worlds=8))
    monkeypatch.setitem(LEARNERS, "ppo", tuned)
    assert plan_for(STORED).recipe.gamma == 0.5
    for job in STORED, Job("line", keywords=STORED.keywords):
        with open_run(job, stored, resume=True) as (plan, _):
            assert plan.recipe == PpoRecipe(steps=60_000, width=16, gamma=0.98, worlds=128)
            assert (plan.algo, plan.observation) == ("ppo", "waypoints")


def test_a_stored_run_survives_a_new_key_and_an_idle_one_that_it_began_with(stored):
    written = json.loads((stored / "run.json").read_bytes())
    del written["settings"]["recipe"]["target_kl"]
    (stored / "run.json").write_text(json.dumps(written))
    job = replace(STORED, changes={"letter_steps": 5000})
    with open_run(job, stored, resume=True) as (plan, _):
        assert plan.recipe.target_kl == PpoRecipe.target_kl


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"changes": {"width": 32}}, "width was 16, now 32"),
        ({"algo": "sac"}, "algo was 'ppo', now 'sac'"),
        ({"observation": "masks"}, "observation was 'waypoints'"),
    ],
)
def test_a_resume_with_other_settings_is_refused(stored, other, cause):
    with pytest.raises(UsageError, match=cause):
        train(replace(STORED, **other), stored, resume=True)


def test_envs_are_closed_when_a_learner_fails(tmp_path, monkeypatch):
    closed = []

    def fail(learner):
        learner.data.make_envs(1)
        raise MemoryError

    monkeypatch.setattr(PpoLearner, "learn", fail)
    monkeypatch.setattr(LineFollowingVectorEnv, "close", lambda envs: closed.append(envs))
    with pytest.raises(MemoryError):
        train(STORED, tmp_path)
    assert closed
