"""A task of your own: fly through a row of gates. `docs/tasks.md` explains each part.

sim2real play expert --task examples/gates.py
sim2real train examples/gates.py --out runs/gates
sim2real stress runs/gates --task examples/gates.py
"""

from dataclasses import replace

import numpy as np

from sim2real_envs import Camera, Layout, Mesh, Scene, Task, UsageError, register_task

FLOOR, NEXT_GATE, LATER_GATE = range(3)  # materials
HALF_SIDE_M, BAR_RADIUS_M, DRONE_RADIUS_M = 0.6, 0.05, 0.2
STRAY_M = 5.0
FRONT_CAMERA = Camera(size=(200, 200), fov_deg=100)
# A gate's corners, in half sides to the left and up.
CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def turned(vectors, yaws):
    """Rows of x, y and z, each turned anticlockwise about z."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    cos, sin = np.cos(yaws), np.sin(yaws)
    return np.stack(np.broadcast_arrays(cos * x - sin * y, sin * x + cos * y, z), axis=-1)


@register_task
class Gates(Task):
    """The next gate is lit. Missing it, or touching it or the floor, ends the flight."""

    name = "gates"
    classes = {"background": (0, 0, 0), "later gate": (90, 90, 90), "next gate": (255, 140, 0)}  # noqa: RUF012
    default_robot = "bebop"
    default_rate_hz = 10.0
    waypoint_reach_m = 1.0
    figures = ("gates_passed",)

    def __init__(self, gates=4, robot=None):
        super().__init__(robot)
        if robot is None:  # the Bebop's profile looks down
            self.robot = replace(self.robot, cameras={"front": FRONT_CAMERA})
        if abs(self.robot.camera.mount.pitch_deg) > 30:
            raise UsageError(f"gates need a camera that looks ahead, unlike {self.robot.name}'s")
        if not self.robot.flies or gates not in range(1, 21):
            raise UsageError("this task needs a drone, and from 1 to 20 gates")
        self.gates = int(gates)
        self.time_limit_s = 10.0 * gates
        speckles = np.random.default_rng(0).integers(90, 160, (64, 64, 1), np.uint8)
        self.scene = Scene([Mesh.ground(150, FLOOR)], textures=[speckles.repeat(3, axis=2)])

    def allocate(self, count):
        self.centres = np.zeros((count, self.gates, 3))
        self.yaws = np.zeros((count, self.gates))
        self.passed = np.zeros(count, int)
        self.distances_m = np.zeros(count)
        layout = Layout.empty(count, materials=3, instances=1, tubes=4 * self.gates)
        layout.instances["scale"] = 1
        layout.materials["label"] = 0, 2, 1
        layout.materials["texture"][:, FLOOR] = 0
        layout.materials["texture_repeats"] = 0.2
        layout.tubes["radius"] = BAR_RADIUS_M
        return layout

    def reset(self, worlds, which, randomize, poses):
        layout = worlds.layout
        for world in which:
            rng = worlds.rng(world)
            self.yaws[world] = yaws = rng.uniform(-0.45, 0.45, self.gates).cumsum()
            steps = turned(rng.uniform((2.5, -0.4, 0), (3.5, 0.4, 0), (self.gates, 3)), yaws)
            self.centres[world] = steps.cumsum(axis=0)
            self.centres[world, :, 2] = rng.uniform(1.1, 1.9, self.gates)

            square = np.c_[np.zeros(4), HALF_SIDE_M * CORNERS]
            corners = self.centres[world, :, None] + turned(square, yaws[:, None])
            layout.tubes["start"][world] = corners.reshape(-1, 3)
            layout.tubes["end"][world] = np.roll(corners, 1, axis=1).reshape(-1, 3)

            colours = np.array([(0.8, 0.9, 0.7), (1.0, 0.5, 0.1), (0.4, 0.4, 0.45)])
            tints = 1.4 ** (randomize * rng.uniform(-1, 1, (3, 3)))
            layout.materials["colour"][world] = colours * tints
            layout.lights["ambient"][world] = 0.5 + 0.3 * randomize * rng.uniform(-1, 1)
        worlds.bodies["position"][which] = 0, 0, 1.5
        worlds.bodies["angles"][which] = 0
        self.passed[which] = 0

    def judge(self, worlds, which, step_s):
        episodes = worlds.episodes
        positions, yaws = worlds.bodies["position"][which], worlds.bodies["angles"][which, 2]

        offsets, _ = self.offsets_from_gate(which, positions)
        distances_m = np.linalg.norm(offsets, axis=1)
        gained_m = self.distances_m[which] - distances_m if step_s else 0.0
        crossed = offsets[:, 0] >= 0
        is_clear = np.abs(offsets[:, 1:]).max(axis=1) < HALF_SIDE_M - DRONE_RADIUS_M
        crashed = crossed & ~is_clear | (distances_m > STRAY_M) | (positions[:, 2] < DRONE_RADIUS_M)
        self.passed[which] = np.minimum(self.passed[which] + (crossed & is_clear), self.gates)

        episodes["progress_m"][which] = episodes["progress_m"][which] * bool(step_s) + gained_m
        episodes["reward"][which] = gained_m + (crossed & is_clear) - 2.0 * crashed
        episodes["success"][which] = self.passed[which] == self.gates
        episodes["terminated"][which] = crashed | episodes["success"][which]

        # The waypoint lies on the gate's axis, which brings the drone in square.
        offsets, gate_yaws = self.offsets_from_gate(which, positions)
        self.distances_m[which] = np.linalg.norm(offsets, axis=1)
        ways = np.c_[np.ones(len(which)), -offsets[:, 1:]]
        ways *= 0.7 / np.linalg.norm(ways, axis=1, keepdims=True)
        episodes["waypoint"][which] = turned(ways, gate_yaws - yaws)

        is_next = np.arange(self.gates).repeat(4) == self.passed[which, None]
        worlds.layout.tubes["material"][which] = np.where(is_next, NEXT_GATE, LATER_GATE)

    def offsets_from_gate(self, which, positions):
        """Forward, left and up from the middle of each world's next gate, and that gate's yaw."""
        gate = which, np.minimum(self.passed[which], self.gates - 1)
        return turned(positions - self.centres[gate], -self.yaws[gate]), self.yaws[gate]

    def route(self, index=0):
        return np.r_[[(0, 0)], self.centres[index, :, :2]]

    def info(self, worlds):
        return {"gates_passed": self.passed.copy()}
