"""Other camera simulators, set up to be as fast as they go. Each yields once for every picture."""

import math
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import count, cycle
from pathlib import Path

import numpy as np

_SIDE_PX = 200
# Half-metre pieces of a winding tube: x, y and heading.
_HEADINGS = 0.6 * np.sin(np.arange(30) / 2)
_PIECES = np.c_[
    0.5 * np.cos(_HEADINGS).cumsum(), 0.5 * np.sin(_HEADINGS).cumsum(), _HEADINGS
].tolist()


def vizdoom_gray(mode: str = "256X160") -> Iterator[int]:
    """My Way Home in grey, by default in the mode that is nearest 200 × 200 in pixels."""
    import vizdoom

    game = vizdoom.DoomGame()
    game.load_config(str(Path(vizdoom.scenarios_path) / "my_way_home.cfg"))
    game.set_screen_resolution(getattr(vizdoom.ScreenResolution, f"RES_{mode}"))
    game.set_screen_format(vizdoom.ScreenFormat.GRAY8)
    for turn_off in (game.set_window_visible, game.set_render_hud, game.set_render_weapon):
        turn_off(False)
    game.set_seed(0)
    game.init()
    presses = np.random.default_rng(0).choice(np.eye(game.get_available_buttons_size()), 1000)
    with closing(game):
        for press in cycle(presses.tolist()):
            game.make_action(press)
            if game.is_episode_finished():
                game.new_episode()
            game.get_state()
            yield 1


def mujoco_tube() -> Iterator[int]:
    """A camera gliding over a tube, with no vehicle, textures, shadows or multisampling."""
    os.environ.setdefault("MUJOCO_GL", "egl")
    import mujoco

    spec = mujoco.MjSpec()
    spec.visual.quality.shadowsize = spec.visual.quality.offsamples = 0
    spec.visual.quality.numslices = 8
    spec.visual.quality.numstacks = spec.visual.quality.numquads = 1
    spec.visual.global_.offwidth = spec.visual.global_.offheight = _SIDE_PX
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(20, 20, 40))
    for x, y, heading in _PIECES:
        ends = x, y, 0.03, x - 0.5 * math.cos(heading), y - 0.5 * math.sin(heading), 0.03
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=(0.03, 0, 0), fromto=ends, rgba=(0, 0, 1, 1)
        )
    spec.worldbody.add_body(mocap=True).add_camera(fovy=60)
    model = spec.compile()
    data = mujoco.MjData(model)
    with mujoco.Renderer(model, _SIDE_PX, _SIDE_PX) as renderer:
        for step in count():
            data.mocap_pos[0] = step % 200 / 100, 0, 1.5
            mujoco.mj_step(model, data)
            renderer.update_scene(data, camera=0)
            renderer.render()
            yield 1


def pybullet_tube() -> Iterator[int]:
    """The same scene in TinyRenderer."""
    import pybullet

    pybullet.connect(pybullet.DIRECT)
    pybullet.createMultiBody(
        0, -1, pybullet.createVisualShape(pybullet.GEOM_BOX, halfExtents=(20, 20, 0.001))
    )
    piece = pybullet.createVisualShape(
        pybullet.GEOM_CYLINDER, radius=0.03, length=0.5, rgbaColor=(0, 0, 1, 1)
    )
    for x, y, heading in _PIECES:
        pybullet.createMultiBody(
            0, -1, piece, (x, y, 0.03), pybullet.getQuaternionFromEuler((0, math.pi / 2, heading))
        )
    lens = pybullet.computeProjectionMatrixFOV(60, 1, 0.05, 50)
    for step in count():
        x = step % 200 / 100
        pybullet.stepSimulation()
        view = pybullet.computeViewMatrix((x, 0, 1.5), (x, 0, 0), (1, 0, 0))
        pybullet.getCameraImage(
            _SIDE_PX, _SIDE_PX, view, lens, flags=pybullet.ER_NO_SEGMENTATION_MASK
        )
        yield 1
