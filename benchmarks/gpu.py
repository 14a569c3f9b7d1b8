"""Checks that a GPU agrees with the CPU, and times both beside the references.

It works on a stored run, so the machine needs neither ROS nor the simulator.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import torch
from timing import over, per_transition, references, tenfold

from grasp_suck.actions import Situation
from grasp_suck.config import Config, simulation_defaults
from grasp_suck.learning.models import load_model
from grasp_suck.learning.offline import OfflineFit
from grasp_suck.learning.policy import Policy
from grasp_suck.runs.folder import Run

DEVICES = ("cpu", "cuda")


def config_for(device: str, batch_size: int = 16) -> Config:
    return simulation_defaults().changed({"learning": {"device": device, "batch_size": batch_size}})


def agreement(policies: list[Policy], situations: list[Situation]) -> None:
    same, regrets, errors, masks = 0, [], [], np.zeros(2, int)
    for situation in situations:
        (first, ours), (second, theirs) = (policy.decide(situation) for policy in policies)
        for head, own in ours.items():
            keys = [
                np.ravel_multi_index((o.rows, o.columns, o.turns), (10_000,) * 3)
                for o in (own.options, theirs[head].options)
            ]
            both, here, there = np.intersect1d(*keys, return_indices=True)
            masks += len(both), len(np.union1d(*keys))
            errors.append(abs(own.probability[here] - theirs[head].probability[there]))
        if first and second:
            same += first.head == second.head and math.dist(first.target, second.target) < 0.005
            regrets.append(abs(first.probability - second.probability))
    error = np.concatenate(errors)
    print(
        f"{len(situations)} situations: {masks[0]} of {masks[1]} open actions are open on both. "
        f"Their probabilities differ by {error.mean():.4f} on average, and by under "
        f"{np.quantile(error, 0.999):.3f} for 99.9%. {same} of {len(regrets)} chosen actions are "
        f"the same within 5 mm; their probabilities differ by {np.mean(regrets):.4f} on average."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="made by `train`, of 200 attempts or more")
    run = Run(parser.parse_args().run)
    firsts = {row.episode: row.number for row in reversed(run.rows())}.values()
    policies = [Policy(load_model(None, config := config_for(d)), config) for d in DEVICES]
    print(f"{torch.cuda.get_device_name()}; {torch.get_num_threads()} CPU threads", flush=True)
    agreement(policies, [run.attempt(n + 1).before for n in range(200)])

    for device, policy in zip(DEVICES, policies, strict=True):
        full = [run.attempt(number).before for number in firsts]
        decision, update = references(device)
        usual, large = (over(s, policy.act) for s in (full, [tenfold(each) for each in full[:6]]))
        print(
            f"{device}: a decision takes {1000 * usual:.1f} ms ({decision / usual:.0f} times the "
            f"reference's {1000 * decision:.0f} ms), and {1000 * large:.0f} ms at tenfold size"
        )
        for size in (16, 256):
            fit = OfflineFit([run], policy.network, config_for(device, size), 0)
            seconds = per_transition(fit.learner, size)
            print(
                f"{device}: in batches of {size}, {1000 * seconds:.2f} ms a transition "
                f"({update / seconds:.0f} times the reference's {1000 * update:.0f} ms); "
                f"{fit.learner.rejected} rejected; held out {fit.held_out_report()}",
                flush=True,
            )


if __name__ == "__main__":
    main()
