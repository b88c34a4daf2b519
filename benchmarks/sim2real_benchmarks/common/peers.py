"""Other camera simulators, set up to be as fast as they go. Each yields once for every picture."""

import math
import os
from contextlib import closing
from itertools import count, cycle
from pathlib import Path

import numpy as np

from .timing import Steps

_SIDE_PX = 200
# Half-metre pieces of a winding tube: x, y and heading.
_HEADINGS = 0.6 * np.sin(np.arange(30) / 2)
_PIECES = np.c_[
    0.5 * np.cos(_HEADINGS).cumsum(), 0.5 * np.sin(_HEADINGS).cumsum(), _HEADINGS
].tolist()


def vizdoom_gray(mode: str) -> Steps:
    """My Way Home in grey."""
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


def mujoco_tube() -> Steps:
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
