"""Labelled pictures of the campus to train on: any camera, and a crowd in front of it."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from ..engine.kernels.geometry import rotation_matrix
from ..engine.render.camera import Camera, tan_half
from ..engine.render.renderer import Renderer
from ..engine.simulator import Simulator
from .actors import MOST_ACTORS
from .atlas import build_atlas
from .generator import generate
from .maps import Building, Map
from .scenery import surfaces as s
from .scenery.models import BIKES, CARS, CYCLISTS, PEOPLE
from .scenery.streets import KERB_M
from .task import CampusDriving
from .world import FIRST_ACTOR_INSTANCE, cast

_HEIGHTS_M, _FOVS_DEG = (0.3, 1.8), (45.0, 105.0)
_LENS_DEG, _MAPS = 90.0, 48
# A kind of actor, the most that are added, the ground that it stands on, and its nearest place.
_EXTRAS = (
    (CARS, 6, (s.ROAD,), 4.0),
    (PEOPLE, 12, (s.SIDEWALK, s.SIDEWALK, s.ROAD), 2.5),
    (CYCLISTS, 4, (s.ROAD,), 3.0),
    (BIKES, 2, (s.SIDEWALK,), 3.0),
)


class LabelledView(NamedTuple):
    """An RGB picture, with the class id and the position of each pixel."""

    colour: np.ndarray
    labels: np.ndarray
    points_m: np.ndarray
    """Where each pixel's surface is: ahead of the camera, to its left, and above the road."""


class _TownCampus(CampusDriving):
    """Every other campus is built up into a town."""

    def __init__(self) -> None:
        super().__init__(maps=1, obstacles=0)
        maps = [
            _built_up(generate(seed), seed) if seed % 2 else generate(seed) for seed in range(_MAPS)
        ]
        self.scene, self._atlas = build_atlas(maps, range(_MAPS))


def _built_up(campus: Map, seed: int) -> Map:
    """With terraces and garden walls right up to a narrow sidewalk."""
    rng = np.random.default_rng(seed)
    street = shapely.union_all(
        [line.buffer(width_m / 2 + rng.uniform(1.5, 3.5), 2) for line, width_m in campus.roads]
    )
    frontage = street.buffer(7, 1) - street
    seeds = shapely.multipoints(rng.uniform(-90, 90, (250, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds))
    plots = shapely.get_parts(shapely.intersection(cells, frontage))
    heights_m = rng.uniform(5, 15, len(plots)) * rng.choice([1, 1, 1, 0.15], len(plots))
    buildings = [Building(*each) for each in zip(plots, heights_m, strict=True) if each[0].area > 2]
    return campus._replace(buildings=buildings)


class ViewSampler:
    """Pictures of `size`, from cameras between a small robot's and a car's.

    Args:
        riders: the class of a person on a bike.
    """

    def __init__(self, size: tuple[int, int], riders: int = s.PERSON) -> None:
        self._riders, self._camera = riders, Camera(size, _LENS_DEG)
        self._simulator = Simulator(_TownCampus(), 1)
        self._renderer = Renderer(self._simulator.task.scene, self._camera)
        rows, columns = np.indices(size, np.float32)
        focal_px = float(self._camera.matrix[0, 0])
        self._slopes = (size[1] / 2 - columns) / focal_px, (size[0] / 2 - rows) / focal_px

    def sample(self, rng: np.random.Generator) -> LabelledView:
        """From a random place, height and lens. The result depends on `rng` alone."""
        simulator = self._simulator
        simulator.seed(0, int(rng.integers(2**32, 2**62)))
        simulator.reset(simulator.everyone)
        body = simulator.worlds.bodies[0]
        heading = float(body["angles"][2])
        zoom = 1 / float(tan_half(rng.uniform(*_FOVS_DEG)))
        body["zoom_error"], body["mount_twist"] = zoom - 1, 0
        body["mount_shift"] = 0, 0, rng.uniform(*_HEIGHTS_M)
        body["angles"][2] += rng.normal(0, 0.6) * (rng.random() < 0.5)
        self._crowd(rng, heading, zoom)
        body["mount_twist"] = rng.normal(0, 0.04), rng.uniform(-0.45, 0.35) / zoom, 0
        return LabelledView(self._draw("colour"), self._draw("labels"), self._points_m(zoom))

    def _draw(self, layer: str) -> np.ndarray:
        layout, bodies, _ = self._simulator.worlds
        return self._renderer.draw(layout, bodies, layer, self._simulator.everyone)[0]

    def _points_m(self, zoom: float) -> np.ndarray:
        depth_m = self._draw("depth")
        seen_m = cv2.merge([depth_m, *(slope * depth_m / zoom for slope in self._slopes)])
        body = self._simulator.worlds.bodies[0]
        return cv2.transform(
            seen_m, np.c_[np.array(rotation_matrix(body["mount_twist"])), body["mount_shift"]]
        )

    def _crowd(self, rng: np.random.Generator, heading: float, zoom: float) -> None:
        """Replace the actors by ones that stand on ground in view of the level camera."""
        layout, bodies, episodes = self._simulator.worlds
        instances, materials = layout.instances[0, FIRST_ACTOR_INSTANCE:], layout.materials[0]
        instances["scale"][:MOST_ACTORS] = 0
        labels, points_m = self._draw("labels")[:, ::8], self._points_m(zoom)[:, ::8, :2]
        yaw, taken = bodies["angles"][0, 2], np.zeros((0, 3))
        to_world = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
        spots = {ground: points_m[labels == ground] for ground in (s.ROAD, s.SIDEWALK)}
        for kind, most, grounds, nearest_m in _EXTRAS:
            for _ in range(int(rng.integers(most + 1))):
                ground, radius_m = rng.choice(grounds), 2.0 if kind == CARS else 0.3
                ahead_m = nearest_m * zoom**0.5 * 10 ** rng.random() ** 0.7
                places = spots[ground][np.abs(spots[ground][:, 0] / ahead_m - 1) < 0.15]
                if not len(places):
                    continue
                place = rng.choice(places) @ to_world + bodies["position"][0, :2]
                if (np.hypot(*(taken[:, :2] - place).T) < taken[:, 2] + radius_m).any():
                    continue
                slot, mesh = len(taken), kind[0] + int(rng.integers(kind[1]))
                cast(episodes["stream"][0], instances, materials, slot, mesh)
                instances["position"][slot] = *place, KERB_M * (ground == s.SIDEWALK)
                turned = rng.uniform(0, 7) if kind == PEOPLE or rng.random() < 0.25 else 0
                instances["angles"][slot, 2] = heading + math.pi * rng.integers(2) + turned
                if kind == CYCLISTS:
                    first = instances["first_material"][slot]
                    materials["label"][first + s.SHIRT : first + s.FRAME] = self._riders
                taken = np.r_[taken, [[*place, radius_m]]]
