"""Times every path at the usual size and at ten times that, beside the references."""

import argparse
import json
import sqlite3
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rosgraph
import rospy
from launching import GRASP_SUCK, launched, node, wait_for
from PIL import Image
from timing import in_turns, over, per_transition, references, tenfold, timed

from grasp_suck import srv
from grasp_suck.actions import Situation
from grasp_suck.config import simulation_defaults
from grasp_suck.learning.models import load_model
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.learning.policy import Policy
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck.ros.messages import from_situation
from grasp_suck.runs.export import export
from grasp_suck.runs.folder import DATABASE, Run
from grasp_suck.runs.summary import summarize
from grasp_suck.runs.writer import RunWriter
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed
from grasp_suck_sim.training import train

CONFIG = simulation_defaults()
ISOLATED = Path(__file__).parents[1] / "scripts/isolated"


def show(name: str, *seconds: float) -> None:
    cells = [f"{1000 * s:.3g} ms" if s < 1 else f"{s:.3g} s" for s in seconds]
    print(
        f"| {name} | {' | '.join(cells)} |"
        + (f" {seconds[1] / seconds[0]:.1f} |" if seconds[1:] else " | |"),
        flush=True,
    )


def command(*words: Any, repeats: int = 1) -> float:
    return timed(
        lambda: subprocess.run([*GRASP_SUCK, *map(str, words)], check=True, capture_output=True),
        repeats,
    )


def full_bins(count: int) -> list[Situation]:
    simulation, situations = Simulation(CONFIG.changed({"sim": {"objects": "novel"}})), []
    for number in range(count):
        simulation.refill(bin_seed(Purpose.EVALUATION, 7, number))
        situations.append(Situation(simulation.cell().observe(), "gripper"))
    return situations


def lengthened(source: Path, path: Path, attempts: int) -> Path:
    """A run of that many attempts, which repeat the source's."""
    subprocess.run(["cp", "-r", source, path], check=True)
    with sqlite3.connect(path / DATABASE) as database:
        columns = ", ".join(
            row[1] for row in database.execute("PRAGMA table_info(attempts)").fetchall()[2:]
        )
        while (count := database.execute("SELECT count(*) FROM attempts").fetchone()[0]) < attempts:
            database.execute(
                f"INSERT INTO attempts SELECT NULL, hex(randomblob(16)), {columns} FROM "
                "attempts LIMIT ?",
                (attempts - count,),
            )
    database.close()
    return path


def update(path: Path) -> float:
    with RunWriter(path, CONFIG) as run:
        return per_transition(OnlineAgent(run, CONFIG, None, 0).learner, CONFIG.learning.batch_size)


def frames(folder: Path) -> None:
    captures, predictions = [], []
    for size in ((1280, 720), (4048, 2277)):
        simulation = Simulation(CONFIG.changed({"sim": {"image": size}}))
        simulation.refill(0)
        captures.append(frame := simulation.capture())
        Image.fromarray(frame.color).save(folder / "c.png", compress_level=1)
        np.save(folder / "d.npy", frame.depth)
        np.savetxt(folder / "k.txt", frame.intrinsics.matrix)
        np.savetxt(folder / "p.txt", frame.T_base_camera)
        (folder / "c.yaml").write_text("camera: {intrinsics: k.txt, pose: p.txt}")
        files = ["--color", folder / "c.png", "--depth", folder / "d.npy"]
        predictions.append(command("predict", *files, "--config", folder / "c.yaml", repeats=3))
    perceiver = Perceiver(CONFIG)
    heightmaps = in_turns(lambda frame: perceiver.look(frame), captures, 41)
    show("1280x720 frame to heightmap, Python", *heightmaps)
    show("`predict` on it, command line", *predictions)


def physics() -> None:
    """Over 200 objects in all, since their shapes differ much in cost."""
    simulation, usual, heaps = Simulation(CONFIG), [], []
    world = simulation.world
    for seed in range(20):
        simulation.refill(seed)
        usual.append(timed(world.step, 100))
        heaps.append([(world.items[i], at) for i, at in world.snapshot().items()])

    simulation = Simulation(CONFIG.changed({"workspace": {"x": (0.58, 2.58), "y": (-0.9, -0.1)}}))
    world, side_by_side = simulation.world, []
    for ten in (heaps[:10], heaps[10:]):
        simulation.refill(0, count=0)
        for place, heap in enumerate(ten):
            shift = 0.4 * np.array([place // 2, -(place % 2), 0])
            for item, (position, turn) in heap:
                world.spawn(world.add(item), (tuple(position + shift), turn))
        world.rest()
        side_by_side.append(timed(world.step, 100))
    show("Physics step, 10 objects; ten such heaps", *map(statistics.mean, (usual, side_by_side)))

    large = {"workspace": {"x": (0.3, 1.5), "y": (-1.2, -0.04)}, "sim": {"count": 100}}
    simulation, one_heap = Simulation(CONFIG.changed(large)), []
    for seed in range(2):
        simulation.refill(seed)
        one_heap.append(timed(simulation.world.step, 100))
    show("The same; one heap of 100", *map(statistics.mean, (usual, one_heap)))


def stored_runs(folder: Path) -> float:
    with RunWriter(folder / "seed", CONFIG) as run:
        agent = OnlineAgent(run, CONFIG, None, 0)
        train(Simulation(CONFIG), agent, 30, 0)
        agent.finish()
    runs = {
        count: lengthened(folder / "seed", folder / str(count), count)
        for count in (100, 1000, 10_000, 100_000)
    }
    updates = [update(runs[count]) for count in (1000, 10_000)]
    show("Update per transition, memory of 1,000, Python", *updates)

    def resume(path: Path) -> None:
        with RunWriter(path, CONFIG) as run:
            OnlineAgent(run, CONFIG, None, 0)

    def report(path: Path) -> None:
        with Run(path) as run:
            summarize(run, run.rows(), CONFIG.times)

    long, short = (runs[10_000], runs[100_000]), (runs[100], runs[1000])
    show("Resume 10,000 attempts, Python", *in_turns(resume, long, 5))
    show("Resume, command line", *(command("train", "--run", p, "--attempts", 1) for p in long))
    show("Report on 10,000 attempts, Python", *in_turns(report, long, 5))
    show("Report, command line", *(command("report", p) for p in long))
    show("Report with `--html`", *(command("report", p, "--html", folder / "r.html") for p in long))
    exports = in_turns(lambda path: export(Run(path), folder / f"{path.name}.h5"), short, 5)
    show("Export 100 attempts, Python", *exports)
    show("Export, command line", *(command("export", p, folder / "e.h5") for p in short))
    starts = []
    for path in long:
        with launched("sim.launch", folder / "output", run=path):
            starts.append(
                timed(lambda: wait_for(lambda: ": attempt" in (folder / "output").read_text()))
            )
    show("`sim.launch` to its first attempt, resuming, ROS", *starts)
    return updates[0]


def through_ros(folder: Path, sizes: list[list[Situation]]) -> None:
    with launched(
        "sim.launch", folder / "output", join=True, run=folder / "ros", paused="true"
    ) as launch:
        wait_for(rosgraph.is_master_online)
        rospy.wait_for_service("predictor/get_run", 60)
        predict, seconds = rospy.ServiceProxy("predictor/predict", srv.Predict), []
        for situations in sizes:
            seconds.append(over(situations, lambda each: predict(from_situation(each))))
            if len(seconds) == 1:
                megabytes = node(launch, "predictor").memory_info().rss / 1e6
    show(f"Decision, ROS (the predictor takes {megabytes:.0f} MB)", *seconds)


def workers(bins: int) -> None:
    results, seconds = [], []
    for pin, count in ((["taskset", "-c", "0"], 1), ([], 2)):
        flags = f"--bins {bins} --workers {count} --json".split()
        words = [ISOLATED, *pin, *GRASP_SUCK, "evaluate", *flags]
        seconds.append(
            timed(lambda words=words: results.append(json.loads(subprocess.check_output(words))))
        )
    same = all(results[0][key] == results[1][key] for key in ("attempts", "cleared", "per_tool"))
    print(
        f"evaluate, {bins} bins: {seconds[0]:.0f} s with one worker on one core, "
        f"{seconds[1]:.0f} s with two: {seconds[0] / seconds[1]:.2f} times; same results: {same}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ray-bins", type=int, default=50, help="0 leaves Ray out")
    arguments = parser.parse_args()
    print("| Path | Usual size | Ten times | Ratio |\n|---|---|---|---|")
    slow_decision, slow_update = references()
    show("Reference decision", slow_decision)
    show("Reference update per transition", slow_update)
    situations = full_bins(21)
    sizes = [situations, [tenfold(each) for each in situations[:4]]]
    policy = Policy(load_model(None, CONFIG), CONFIG)
    decisions = [over([replace(each) for each in size], policy.act) for size in sizes]
    show("Decision on a full bin, Python", *decisions)
    physics()
    with tempfile.TemporaryDirectory() as name:
        transition = stored_runs(Path(name))
        frames(Path(name))
        through_ros(Path(name), sizes)
    show("`grasp-suck --help`", command("--help", repeats=5))
    print(
        f"\nDecision: {slow_decision / decisions[0]:.0f} times the reference's "
        f"{slow_decision:.2f} s"
    )
    print(
        f"Update: {slow_update / transition:.0f} times the reference's {slow_update:.2f} s",
        flush=True,
    )
    if arguments.ray_bins:
        workers(arguments.ray_bins)


if __name__ == "__main__":
    main()
