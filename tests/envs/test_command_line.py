"""The commands that we print for users to paste."""

import shlex

from sim2real_envs.command_line import command_line


def test_each_kind_of_option_reaches_a_shell_whole():
    line = command_line(
        "train", "my task.py", algo="", robot=None, view=False, dry_run=True, seed=0,
        recording=["a", "b c"], set={"line": [[0, 0], [2, 1]]},
    )  # fmt: skip
    assert shlex.split(line) == [
        "train", "my task.py", "--dry-run", "--seed", "0",
        "--recording", "a", "--recording", "b c", "--set", "line=[[0, 0], [2, 1]]",
    ]  # fmt: skip
