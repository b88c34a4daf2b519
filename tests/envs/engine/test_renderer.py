"""The renderer against OpenCV's projection and against geometry worked out here."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_envs import Camera, Mount
from sim2real_envs.engine.render.canvas import FAR_M, NEAR_M
from sim2real_envs.engine.render.renderer import BODY, Renderer
from sim2real_envs.engine.scene.layout import Layout, Mesh, Scene

seeds = st.integers(0, 2**32)


class Rig:
    def __init__(self, camera, meshes=(), textures=(), tubes=0):
        self.camera, self.renderer = camera, Renderer(Scene(meshes, textures), camera)
        self.layout, self.bodies = Layout.empty(1, 4, len(meshes), tubes), np.zeros(1, BODY)
        self.light, self.materials, self.instances, self.tubes = (part[0] for part in self.layout)
        self.body = self.bodies[0]
        self.light["ambient"], self.light["sun"], self.materials["label"] = 1, 0, range(1, 5)
        self.instances["scale"], self.instances["mesh"] = 1, range(len(meshes))

    def draw(self, layer):
        return self.renderer.draw(self.layout, self.bodies, layer, np.arange(1))[0]

    def extrinsics(self):
        """The eye, and the world-from-optical rotation, by OpenCV's Rodrigues formula."""
        body = turned(*self.body["angles"])
        optical = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
        mount = self.camera.mount
        return self.body["position"] + body @ mount.position_m, body @ turned(
            *mount.angles_rad
        ) @ optical

    def rays(self):
        rows, columns = np.indices(self.camera.size)
        pixels = np.stack([columns, rows, np.ones_like(rows)], -1)
        eye, axes = self.extrinsics()
        return eye, pixels @ np.linalg.inv(self.camera.matrix).T @ axes.T


def turned(roll, pitch, yaw):
    x, y, z = (cv2.Rodrigues(vector)[0] for vector in np.diag([roll, pitch, yaw]).astype(float))
    return z @ y @ x


def random_rig(rng, *arguments, **keywords):
    mount = Mount(
        *rng.uniform(-0.1, 0.1, 3), rng.uniform(-30, 30), rng.uniform(0, 90), rng.uniform(-180, 180)
    )
    camera = Camera(rng.integers(60, 160, 2), rng.uniform(40, 110, 2), mount)
    rig = Rig(camera, *arguments, **keywords)
    rig.body["position"] = rng.uniform((-3, -3, 0.5), (3, 3, 2))
    rig.body["angles"] = rng.uniform((-0.3, -0.3, -3), (0.3, 0.3, 3))
    return rig


def square(half_side, material=0):
    return Mesh.ground(half_side, material)


@given(seeds)
def test_points_land_within_a_pixel_of_opencv(seed):
    rng = np.random.default_rng(seed)
    rig = random_rig(rng, [square(1)])
    eye, axes = rig.extrinsics()
    depth = rng.uniform(0.5, 20)
    slopes = rng.uniform(-0.8, 0.8, 2) * np.tan(np.radians(rig.camera.fov_deg) / 2)
    point = eye + axes @ (depth * np.r_[slopes, 1])
    # A marker a few pixels wide, which faces the camera.
    corners = (
        square(3 * depth / rig.camera.matrix.diagonal()[:2].min()).corners * (1, -1, 1) @ axes.T
        + point
    )
    rig.renderer = Renderer(Scene([Mesh(corners, corners[..., :2], np.zeros(1, int))]), rig.camera)

    expected = cv2.projectPoints(
        point[None], cv2.Rodrigues(axes.T)[0], -axes.T @ eye, rig.camera.matrix, None
    )[0].ravel()
    found = np.argwhere(rig.draw("labels")).mean(axis=0)[::-1]
    assert np.abs(found - expected).max() < 1


def test_the_field_of_view_spans_the_picture_edge_to_edge():
    rig = Rig(Camera((64, 96), (90, 90), Mount(z_m=1, pitch_deg=90)), [square(0.5)])
    expected = np.zeros((64, 96), np.uint8)
    expected[16:48, 24:72] = 1
    np.testing.assert_array_equal(rig.draw("labels"), expected)


@given(seeds)
def test_depth_matches_an_analytic_plane(seed):
    rng = np.random.default_rng(seed)
    rig = random_rig(rng, [square(500)])  # so large that corners lie behind the camera
    angles = rig.instances["angles"][0] = rng.uniform(-0.05, 0.05, 3)
    eye, rays = rig.rays()
    normal = turned(*angles)[:, 2]
    expected, depth = -(eye @ normal) / (rays @ normal), rig.draw("depth")
    near = (expected > 0) & (expected < 50)
    np.testing.assert_allclose(depth[near], expected[near], rtol=1e-3)
    np.testing.assert_allclose(depth[expected < 0], FAR_M, rtol=1e-6)
    assert (rig.draw("labels")[expected < 0] == 0).all()


@given(seeds)
def test_a_tube_matches_an_analytic_cylinder(seed):
    rng = np.random.default_rng(seed)
    rig = random_rig(rng, tubes=1)
    eye, axes = rig.extrinsics()
    middle, radius = (
        eye + axes @ (*rng.uniform(-0.2, 0.2, 2), rng.uniform(0.6, 2)),
        rng.uniform(0.03, 0.1),
    )
    half = rng.normal(0, 0.7, 3)
    rig.tubes[0] = middle - half, middle + half, radius, 0, False

    axis, rays = half / np.linalg.norm(half), rig.rays()[1]
    across, offset = np.cross(rays, axis), np.cross(eye - middle, axis)
    a, b, c = (across**2).sum(-1), across @ offset, offset @ offset - radius**2
    expected = (-b - np.sqrt(np.maximum(b * b - a * c, 0))) / a
    along = np.abs((eye - middle) @ axis + expected * (rays @ axis)) - np.linalg.norm(half)
    hit, seen = (b * b > a * c) & (expected > NEAR_M), rig.draw("labels") > 0
    assert np.count_nonzero(hit & (along < 0) & ~seen) <= 1
    assert np.count_nonzero(seen & ~(hit & (along < 0.2 * radius))) <= 1
    np.testing.assert_allclose(rig.draw("depth")[hit & seen], expected[hit & seen], rtol=2e-3)


@given(seeds)
def test_a_hilly_mesh_has_no_cracks(seed):
    rng = np.random.default_rng(seed)
    x, y = np.meshgrid(*[np.linspace(-12, 12, 25)] * 2, indexing="ij")
    grid = np.stack([x, y, rng.uniform(-0.1, 0, x.shape)], -1)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    corners = np.concatenate(
        [np.stack(t, 2).reshape(-1, 4, 3) for t in ((a, b, c, c), (a, c, d, d))]
    )
    rig = random_rig(rng, [Mesh(corners, corners[..., :2], np.zeros(len(corners), int))])
    eye, rays = rig.rays()
    reach = -(eye[2] + 0.1) / rays[..., 2]
    over_mesh = (reach > 0) & (np.abs(eye[:2] + reach[..., None] * rays[..., :2]).max(-1) < 11)
    assert rig.draw("labels")[over_mesh].all()


@pytest.mark.parametrize("heights", [(0, 0.1), (0.1, 0)])
def test_the_nearer_face_wins_in_either_order(heights):
    rig = Rig(Camera((32, 32), 60, Mount(z_m=1, pitch_deg=90)), [square(5, 0), square(5, 1)])
    rig.instances["position"][:, 2] = heights
    assert (rig.draw("labels") == 1 + np.argmax(heights)).all()


def test_backs_of_faces_and_hidden_instances_are_not_drawn():
    rig = Rig(Camera((32, 32), 60, Mount(z_m=-1, pitch_deg=-90)), [square(5)])
    assert not rig.draw("labels").any()
    rig.instances["angles"][0, 0] = np.pi
    assert rig.draw("labels").all()
    rig.instances["scale"] = 0
    assert not rig.draw("labels").any()


@given(seeds)
def test_textures_are_perspective_correct(seed):
    rng = np.random.default_rng(seed)
    texture = rng.integers(0, 256, (4, 4, 3), np.uint8)
    rig = random_rig(rng, [square(50)], [texture])
    rig.materials["texture"] = 0
    eye, rays = rig.rays()
    reach = -eye[2] / rays[..., 2]
    texels = 4 * (eye[:2] + reach[..., None] * rays[..., :2]) * (1, -1)
    clear = (reach > 0) & (reach < 10) & (np.abs(texels - texels.round()).min(-1) > 0.01)
    column, row = np.floor(texels[clear]).astype(int).T % 4
    np.testing.assert_array_equal(rig.draw("colour")[clear], texture[row, column])


def test_a_fine_texture_fades_to_its_mean_in_the_distance():
    checks = (np.indices((256, 256)).sum(0) % 2 * 200).astype(np.uint8)[..., None].repeat(3, 2)
    rig = Rig(Camera((64, 64), 60, Mount(z_m=0.05, pitch_deg=90)), [square(50)], [checks])
    rig.materials["texture"] = 0
    assert set(np.unique(rig.draw("colour"))) == {0, 200}
    rig.body["position"] = 0, 0, 5
    assert set(np.unique(rig.draw("colour"))) == {100}


def test_light_is_ambient_plus_lambert():
    rig = Rig(Camera((16, 16), 60, Mount(z_m=1, pitch_deg=90)), [square(5)])
    rig.materials["colour"] = 1, 0.5, 0.2
    rig.light["ambient"], rig.light["sun"], rig.light["towards_sun"] = (
        0.3,
        0.5,
        (0.6, 0, 0.8),
    )
    np.testing.assert_allclose(
        rig.draw("colour")[8, 8], 255 * 0.7 * np.array([1, 0.5, 0.2]), atol=1
    )


def test_sensor_noise_is_centred_and_bounded():
    rig = Rig(Camera((64, 64), 60, Mount(z_m=1, pitch_deg=90)), [square(5)])
    rig.materials["colour"], rig.body["noise_levels"] = 100 / 255, 6
    noise = rig.draw("colour").astype(int) - 100
    assert abs(noise.mean()) < 0.6
    assert noise.std() > 2
    assert np.abs(noise).max() <= 6
