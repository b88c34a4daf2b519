"""Writes tasks.webp beside this file: each shipped policy driving, above the true masks."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sim2real_agents import load_policy

SIZE, FRAMES = (136, 224), 60


def drive(task, seed, skipped, stride):
    policy = load_policy(task)
    env = policy.make_env()
    world, (observation, _) = env.unwrapped, env.reset(seed=seed)
    palette = world.task.palette()
    for step in range(skipped + FRAMES * stride):
        observation = env.step(policy.predict(observation)[0])[0]
        if step >= skipped and step % stride == 0:
            views = world.draw("colour"), palette[world.draw("labels")]
            yield np.vstack(
                [cv2.resize(v, SIZE[::-1], interpolation=cv2.INTER_AREA) for v in views]
            )


drives = drive("line", 1000000, 0, 1), drive("campus", 1000001, 20, 1), drive("detective", 0, 0, 2)
first, *rest = (Image.fromarray(np.hstack(frames)) for frames in zip(*drives, strict=True))
first.save(
    Path(__file__).with_name("tasks.webp"),
    save_all=True,
    append_images=rest,
    duration=90,
    quality=45,
)
