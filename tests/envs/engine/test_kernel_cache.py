"""A kernel is compiled again when what it depends on changes, and only then."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from sim2real_envs.engine.kernels import simd
from sim2real_envs.engine.kernels.fingerprint import fingerprint
from sim2real_envs.engine.kernels.jit import kernel

PARTS = '''
from typing import NamedTuple
import numpy as np
from sim2real_envs.engine.kernels.jit import compiled

GAIN = 2
TABLE = np.array([10, 20])

class Pair(NamedTuple):
    a: int; b: int

@compiled
def scaled(value):
    """Times the gain."""
    return GAIN * value + TABLE[1]
'''
MAIN = """
import parts
from sim2real_envs.engine.kernels.jit import kernel

@kernel
def total(pair):
    return parts.scaled(pair.a) + 100

print(total(parts.Pair(1, 5)), total.stats.cache_misses.total())
"""


@pytest.mark.slow
def test_only_an_edit_that_matters_compiles(tmp_path):
    def result_and_compilations(*edits):
        checkout = tmp_path / f"checkout{len(list(tmp_path.iterdir()))}"
        checkout.mkdir()
        for name, source in {"parts.py": PARTS, "main.py": MAIN}.items():
            for old, new in edits:
                source = source.replace(old, new)
            (checkout / name).write_text(source)
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        output = subprocess.check_output([sys.executable, checkout / "main.py"], env=variables)
        return tuple(map(int, output.split()))

    assert result_and_compilations() == (122, 1)
    harmless = [
        ("Times the gain.", "Scaled."),
        ("def total(pair):", 'def total(pair):\n    """A new docstring."""\n    # A comment.'),
        ("GAIN = 2", "UNREAD = 1\n\n\nGAIN = 2"),
        ("@kernel", "\n\n@kernel"),
    ]
    assert result_and_compilations(*harmless) == (122, 0)
    assert result_and_compilations(("value + TABLE", "value - TABLE")) == (82, 1)
    assert result_and_compilations(("GAIN = 2", "GAIN = 3")) == (123, 1)
    assert result_and_compilations(("[10, 20]", "[10, 30]")) == (132, 1)
    assert result_and_compilations(("a: int; b: int", "b: int; a: int")) == (130, 1)


@pytest.mark.parametrize(
    "edit",
    [('operator.add: _arithmetic("add")', 'operator.add: _arithmetic("sub")'), ('"contract"', "")],
)
def test_operators_on_lanes_count_as_code(edit, monkeypatch):
    def of(source):
        module = type(simd)("lanes")
        monkeypatch.setitem(sys.modules, "lanes", module)
        exec(source.replace("@overload", "# ").replace("@register_model", "# "), vars(module))
        return fingerprint(module.splat)

    source = Path(simd.__file__).read_text()
    assert of(source) == of(source.replace("The number in every lane", "Broadcast"))
    assert of(source) != of(source.replace(*edit))


def test_entries_that_long_went_unused_are_deleted(tmp_path, monkeypatch):
    def halved(value):
        return value / 2

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(halved)(1), kernel(halved)(1.0)
    for path in tmp_path.rglob("*.nbc"):
        os.utime(path, (0, 0))
    function = kernel(halved)
    function(1), function(True)
    assert function.stats.cache_hits.total() == 1
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


@pytest.mark.slow
def test_a_second_process_compiles_nothing():
    script = """
import gymnasium, numba.core.event, sim2real_envs
with numba.core.event.install_recorder("numba:compile") as recorder:
    gymnasium.make("Sim2Real/LineFollowing-v0").reset(seed=0)
print(len(recorder.buffer))
"""
    subprocess.check_output([sys.executable, "-c", script])
    assert int(subprocess.check_output([sys.executable, "-c", script])) == 0
