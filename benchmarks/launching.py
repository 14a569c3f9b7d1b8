"""Starts launch files on masters of their own, for the benchmarks."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

GRASP_SUCK = [sys.executable, "-m", "grasp_suck"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def started(command: list[Any], log: Path, **variables: str) -> Iterator[psutil.Popen]:
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "ROS_HOME": str(log.parent)} | variables
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, command)), env=environment, stdout=output, stderr=subprocess.STDOUT
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            process.send_signal(signal.SIGINT)
        process.wait(60)


def launched(
    file: str, log: Path, join: bool = False, **arguments: Any
) -> contextlib.AbstractContextManager[psutil.Popen]:
    """With `join`, this process is pointed at the new master too."""
    port = free_port()
    master = {"ROS_MASTER_URI": f"http://127.0.0.1:{port}"}
    if join:
        os.environ.update(master)
    words = [f"{name}:={value}" for name, value in arguments.items()]
    return started(
        ["roslaunch", "--skip-log-check", "-p", port, "grasp_suck", file, *words], log, **master
    )


def node(launch: psutil.Process, name: str) -> psutil.Process | None:
    for child in launch.children():
        with contextlib.suppress(psutil.Error):
            if f"__name:={name}" in child.cmdline():
                return child
    return None


def wait_for(condition: Callable[[], Any], timeout: float = 120) -> Any:
    deadline = time.monotonic() + timeout
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result
