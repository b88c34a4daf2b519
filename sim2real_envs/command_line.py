"""Writes the commands that we print or store, for a user to paste into a shell."""

import shlex
from collections.abc import Mapping
from typing import Any


def command_line(*words: str, **options: Any) -> str:
    """The words, and then each option as `--its-name VALUE`, quoted for a shell.

    An option that is None, False or empty is left out, and True is a bare flag. A list repeats its
    option, and so does a mapping, with `KEY=VALUE`.
    """
    line = list(words)
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(value, Mapping):
            value = [f"{key}={each}" for key, each in value.items()]
        for each in value if isinstance(value, list | tuple) else [value]:
            if each is True:
                line.append(flag)
            elif each is not None and each is not False and each != "":
                line += [flag, str(each)]
    return shlex.join(line)
