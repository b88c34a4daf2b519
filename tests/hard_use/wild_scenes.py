"""Draws the worst scenes that it can think of. Run it with NUMBA_BOUNDSCHECK=1."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real_envs import Camera, Layout, Mesh, Scene
from sim2real_envs.engine.render.renderer import BODY, LAYERS, Renderer

SCALES = [0, 1e-30, 1e-6, 0.02, 1, 1, 1, 30, 1e6, 1e18, 1e37]


def wild(rng, *shape):
    """Of every size, with repeats that make faces degenerate, and a few that are not finite."""
    values = rng.normal(size=shape) * rng.choice(SCALES, (shape[0], *[1] * (len(shape) - 1)))
    values = np.where(rng.random(shape) < 0.2, values.round(), values)
    values = np.where(rng.random(shape) < 0.1, np.roll(values, 3), values)
    return np.where(rng.random(shape) < 0.003, rng.choice([np.nan, np.inf, -np.inf], shape), values)


def rig(rng):
    corners = wild(rng, 150, 4, 3)
    corners[::2, 3] = corners[::2, 2]
    mesh = Mesh(corners, wild(rng, 150, 4, 2), rng.integers(3, size=150))
    scene = Scene([mesh], [rng.integers(256, size=(rng.integers(1, 70), 33, 3), dtype=np.uint8)])
    layout, bodies = Layout.empty(2, 3, 4, 30), np.zeros(2, BODY)
    layout.materials["texture"], layout.materials["label"] = (-1, 0, 0), 1
    layout.materials["texture_repeats"] = wild(rng, 2, 3)
    layout.instances["scale"] = 1, 1, rng.choice(SCALES), 1
    layout.instances["angles"][:, 1:], layout.instances["position"][:, 3] = (
        rng.normal(size=3),
        wild(rng, 2, 3),
    )
    tubes = layout.tubes
    tubes["start"], tubes["end"], tubes["radius"] = (
        wild(rng, 30, 3),
        wild(rng, 30, 3),
        abs(wild(rng, 30)),
    )
    tubes["is_flat"], tubes["material"] = rng.random(30) < 0.5, rng.integers(3, size=30)
    bodies["position"][1], bodies["angles"][1] = rng.normal(size=(2, 3))
    return Renderer(scene, Camera(rng.integers(16, 70, 2), rng.uniform(1, 170, 2))), layout, bodies


covered = []


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.integers(0, 2**32))
def nothing_is_out_of_bounds(seed):
    renderer, layout, bodies = rig(np.random.default_rng(seed))
    colour, labels, depth = (renderer.draw(layout, bodies, name, np.arange(2)) for name in LAYERS)
    assert np.isfinite(depth).all()
    assert colour.shape[:3] == labels.shape
    covered.append(labels.mean())


with np.errstate(all="ignore"):
    nothing_is_out_of_bounds()
    assert np.mean(covered) > 0.3

    # The checks are on: they notice a canvas that is too small.
    renderer, layout, bodies = rig(np.random.default_rng(0))
    canvas = renderer._canvases[0]
    renderer._canvases[0] = canvas._replace(pixels=canvas.pixels[: -9 * canvas.stride])
    with pytest.raises(IndexError):
        renderer.draw(layout, bodies, "colour", np.arange(2))
