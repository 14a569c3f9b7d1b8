"""Ray probes outside addresses as it starts, so it runs where there is only loopback."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from stored import SMALL
from support import ROOT, cli, cli_json, free_port, wait_until

from grasp_suck.runs.folder import Run

ISOLATED = ROOT / "scripts/isolated"
GRASP_SUCK = [sys.executable, "-m", "grasp_suck"]


def test_a_two_node_cluster_outlives_a_killed_worker_and_changes_no_result(tmp_path):
    if subprocess.run([ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")
    done = subprocess.run(
        [ISOLATED, sys.executable, __file__, tmp_path], capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stderr[-3000:]
    result = json.loads(done.stdout.splitlines()[-1])
    alone = cli_json("evaluate", "--bins", 2, "--policy", "heuristic")
    assert "a worker died" in result["log"] and result["listening"] == ["127.0.0.1"]
    assert (result["trained"]["attempts"], result["trained"]["updates"]) == (10, 20)
    assert all(
        result["scored"][key] == alone[key]
        for key in ("attempts", "success_rate", "cleared", "per_tool")
    )
    assert all(code == 1 and "every pick faulted" in line for code, line in result["faulty"])
    with Run(tmp_path / "run") as trained, Run(tmp_path / "scored") as scored:
        assert scored.count() == alone["attempts"] and trained.capture(10) and scored.capture(1)
        attempts = [trained.attempt(number) for number in range(1, 11)]
        assert {(each.source, len(each.action.weights)) for each in attempts} == {("pybullet", 16)}
        assert len({each.action.weights for each in attempts}) > 5


def test_an_address_where_no_cluster_runs_is_refused():
    for address in (f"127.0.0.1:{free_port()}", "127.0.0.1"):
        done = cli("evaluate", "--policy", "random", "--address", address)
        assert done.returncode == 1 and done.stderr.count("\n") == 1 and address in done.stderr


def inside_the_namespace(folder):
    import grasp_suck_sim.cluster  # noqa: F401  (its settings keep Ray on loopback)

    # isort: split
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100_000_000, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        flags = f"--attempts 10 --workers 2 --address {cluster.address} --json"
        command = [*GRASP_SUCK, "train", "--run", folder / "run", *flags.split()]
        train = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

        def stored():
            with Run(folder / "run") as run:
                return run.count()

        wait_until(lambda: (folder / "run/config.yaml").exists() and stored() >= 3, timeout=200)
        next(
            p
            for p in psutil.Process().children(recursive=True)
            if "ray::Worker" in " ".join(p.cmdline())
        ).kill()
        trained, log = train.communicate(timeout=200)
        assert train.returncode == 0 and trained.startswith("{"), trained + log

        (folder / "high.yaml").write_text(SMALL + "motion: {travel_height: 1.2}")
        faulty = []
        for words in (
            ["train", "--run", folder / "high", "--attempts", 2],
            ["evaluate", "--bins", 1],
        ):
            flags = ["--config", folder / "high.yaml", "--tools", "gripper"]
            done = cli(*words, *flags, "--address", cluster.address)
            faulty.append((done.returncode, done.stderr.splitlines()[-1]))
    finally:
        cluster.shutdown()

    flags = "--bins 2 --policy heuristic --workers 2 --json"
    command = [*GRASP_SUCK, "evaluate", *flags.split(), "--run", folder / "scored"]
    evaluate, listening = subprocess.Popen(command, stdout=subprocess.PIPE, text=True), set()

    def watch():
        listening.update(
            c.laddr.ip.removeprefix("::ffff:")
            for c in psutil.net_connections()
            if c.status == "LISTEN"
        )
        return evaluate.poll() is not None

    wait_until(watch, timeout=200)
    print(
        json.dumps(
            {
                "trained": json.loads(trained),
                "log": log,
                "faulty": faulty,
                "scored": json.load(evaluate.stdout),
                "listening": sorted(listening),
            }
        )
    )


if __name__ == "__main__":
    inside_the_namespace(Path(sys.argv[1]))
