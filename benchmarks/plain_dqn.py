"""The usual pixel-wise DQN, as a baseline: rotated inputs, no geometry, no damping.

It has our trunk, ImageNet weights, crops, replay, exploration and number of updates. Its cups
go straight down, its fingers go a fixed depth, and it never pushes.
"""

import argparse
import copy
import json
import math

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn

from grasp_suck.actions import REWARDS, Action, Attempt, Primitive, Situation
from grasp_suck.arrays import Array
from grasp_suck.config import simulation_defaults
from grasp_suck.learning.memory import Entry, Memory
from grasp_suck.learning.policy import exploration_rate
from grasp_suck_sim.evaluation import run_bins, summarize
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

CONFIG = simulation_defaults()
TOOLS = list(CONFIG.tools)
YAWS = [math.pi * (k / 8 - 0.5) for k in range(8)]
CROP, DEPTH = 48, 0.04


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = list(
            timm.create_model("densenet121.tv_in1k", pretrained=True, in_chans=4).features
        )
        self.stem = nn.Sequential(*layers[:2])
        self.block = nn.Sequential(*layers[2:4], layers[4].norm)
        self.deep = nn.Conv2d(256, 32, 3, padding=1)
        self.skip = nn.Conv2d(64, 32, 1)
        self.out = nn.Conv2d(32, 3, 3, padding=1)
        self.to(memory_format=torch.channels_last).eval()

    def forward(self, images: Array) -> Tensor:
        fine = self.stem(torch.from_numpy(images).permute(0, 3, 1, 2))
        coarse = nn.functional.interpolate(
            self.deep(self.block(fine)), scale_factor=2, mode="bilinear"
        )
        return 5 * self.out(torch.relu(coarse + self.skip(fine)))


def turned(
    situation: Situation, centre: tuple[float, float], yaw: float, size: int
) -> tuple[Array, Array]:
    """The heightmap about `centre`, closing direction along x, and the matrix that turned it."""
    heightmap = situation.heightmap
    image = np.dstack(
        [(heightmap.color - 120.0) / 60, np.nan_to_num(heightmap.height) / 0.03 - 1]
    ).astype(np.float32)
    matrix = cv2.getRotationMatrix2D((float(centre[1]), float(centre[0])), math.degrees(yaw), 1)
    matrix[:, 2] += size / 2 - np.array(centre[::-1])
    return cv2.warpAffine(image, matrix, (size, size), borderValue=(0, 0, 0, 3)), matrix


class PlainAgent:
    def __init__(self, seed: int) -> None:
        torch.manual_seed(seed)
        self.online, self.rng, self.learning = Network(), np.random.default_rng(seed), True
        self.target = copy.deepcopy(self.online)
        trunk = [*self.online.stem.parameters(), *self.online.block.parameters()]
        head = [
            p
            for part in (self.online.deep, self.online.skip, self.online.out)
            for p in part.parameters()
        ]
        self.optimizer = torch.optim.AdamW(
            [{"params": trunk, "lr": 1e-4}, {"params": head, "lr": 1e-3}], fused=True
        )
        self.memory, self.attempts, self.next_values = Memory(10_000, 0.6), [], []

    @torch.inference_mode()
    def act(self, situation: Situation) -> Action:
        pixels = np.argwhere(situation.heightmap.objects)
        centre = (pixels.min(0) + pixels.max(0)) / 2
        size = (2 * int(np.hypot(*(pixels - centre).T).max()) + 32) // 4 * 4
        images, matrices = zip(*(turned(situation, centre, yaw, size) for yaw in YAWS), strict=True)
        maps = self.online(np.stack(images)).numpy()
        where = [np.rint(pixels[:, ::-1] @ m[:, :2].T + m[:, 2]).astype(int) // 2 for m in matrices]
        q = np.stack([own[:, at[:, 1], at[:, 0]] for own, at in zip(maps, where, strict=True)], 1)
        q[:2] = q[:2].mean(1, keepdims=True)  # A cup has no angle.
        tool, angle, index = np.unravel_index(q.argmax(), q.shape)
        if self.learning:
            if self.attempts and self.attempts[-1].after is situation:  # Double DQN's next value.
                crop = turned(situation, pixels[index], YAWS[angle], CROP)[0]
                self.next_values[-1] = self.target(crop[None])[0, tool, CROP // 4, CROP // 4].item()
            if self.rng.random() < exploration_rate(len(self.attempts), CONFIG.learning):
                tool = self.rng.integers(len(TOOLS))
                angle, index = np.unravel_index(
                    (q[tool] + self.rng.gumbel(size=q[tool].shape)).argmax(), q[tool].shape
                )
        pixel = tuple(pixels[index].tolist())
        x, y, z = point = situation.heightmap.point(*pixel, situation.heightmap.height[pixel])
        if TOOLS[tool] == "gripper":
            return Action(
                "gripper", Primitive.GRASP, pixel, point, (x, y, max(z - DEPTH, 0.002)), YAWS[angle]
            )
        return Action(TOOLS[tool], Primitive.SUCK, pixel, point, point)

    def remember(self, attempt: Attempt) -> None:
        if not self.learning:
            return
        self.memory.add(Entry(len(self.attempts), attempt.action.tool))
        self.attempts.append(attempt)
        self.next_values.append(0.0)
        for _ in range(CONFIG.learning.updates_per_attempt):
            self._update()
        if len(self.attempts) % 25 == 0:
            self.target.load_state_dict(self.online.state_dict())

    def _update(self) -> None:
        slots, weights = self.memory.draw(16, min(1, 0.4 + len(self.attempts) / 800), self.rng)
        slots[0] = self.memory.newest
        crops, tools, targets = [], [], []
        for slot in slots:
            attempt = self.attempts[slot]
            action = attempt.action
            yaw = (
                action.yaw + math.pi * self.rng.integers(2)
                if action.tool == "gripper"
                else self.rng.uniform(0, math.tau)
            )
            crops.append(turned(attempt.before, action.pixel, yaw, CROP)[0])
            tools.append(TOOLS.index(action.tool))
            targets.append(
                REWARDS[attempt.outcome] + CONFIG.learning.discount * self.next_values[slot]
            )
        q = self.online(np.stack(crops))[range(16), tools, CROP // 4, CROP // 4]
        wanted = torch.tensor(targets)
        self.optimizer.zero_grad()
        (
            nn.functional.smooth_l1_loss(q, wanted, reduction="none", beta=5)
            * torch.from_numpy(weights)
        ).mean().backward()
        self.optimizer.step()
        self.memory.table["error"][slots] = (q - wanted).abs().detach().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=600)
    parser.add_argument("--bins", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    agent, simulation = PlainAgent(arguments.seed), Simulation(CONFIG)
    while (done := len(agent.attempts)) < arguments.attempts:
        simulation.refill(bin_seed(Purpose.TRAINING, arguments.seed, done))
        simulation.work_bin(agent, [], min(20, arguments.attempts - done))
    agent.learning = False
    novel = Simulation(CONFIG.changed({"sim": {"objects": "novel"}}))
    bins = list(run_bins(novel, agent, 0, range(arguments.bins)))
    # Frozen and without damping, it repeats a miss until the bin's attempts are used up.
    fresh = [
        score.placed > 0
        for result in bins
        for last, score in zip([None, *result.scores], result.scores, strict=False)
        if last is None or last.placed
    ]
    print(
        json.dumps(summarize(bins, CONFIG.times) | {"success_unless_after_a_miss": np.mean(fresh)})
    )


if __name__ == "__main__":
    main()
