"""The pick loop in Ray actors that feed one memory and one learner."""

import copy
import itertools
import logging
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self
from urllib.parse import urlsplit

import numpy as np

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On Linux too: bind to loopback.

import ray

from grasp_suck.actions import Attempt
from grasp_suck.config import Config
from grasp_suck.errors import DeviceFault, InputError
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.learning.policy import Policy
from grasp_suck.loop import Agent, Observer, episode_steps
from grasp_suck_sim.evaluation import BinResult, run_bins
from grasp_suck_sim.faults import Faults
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed
from grasp_suck_sim.training import MAX_IDLE_BINS, NO_ACTION, require_disk

DEATHS = (
    ray.exceptions.RayActorError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.OutOfMemoryError,
)
MAX_DEATHS = 20
log = logging.getLogger(__name__)


class Worker(Observer):
    def __init__(self, config: Config) -> None:
        self._simulation = Simulation(config)
        self._policy: Policy | None = None
        self._steps: Iterator[Attempt] = iter(())
        self._made: list[Attempt] = []

    def evaluate(self, agent: Agent, seed: int, number: int) -> tuple[BinResult, list[Attempt]]:
        self._made = []
        return next(run_bins(self._simulation, agent, seed, [number], [self])), self._made

    def attempt(self, policy: Policy, weights: str, seed: int) -> Attempt:
        """One more attempt, with the weights just sent. `seed` is for a new bin, if one is due."""
        self._policy = self._policy or policy
        vars(self._policy).update(vars(policy))
        cause: Exception = InputError(NO_ACTION)
        for idle in range(MAX_IDLE_BINS):
            try:
                next(self._steps, None)
            except DeviceFault as fault:  # It ends only this bin.
                cause = fault
            if self._made:
                attempt = self._made.pop()
                return replace(attempt, action=replace(attempt.action, weights=weights))
            self._simulation.refill(seed + idle)
            cell, budget = self._simulation.cell(), 2 * policy.config.sim.count
            self._steps = episode_steps(cell, self._policy, [self], budget)
        raise cause

    def on_attempt(self, attempt: Attempt) -> None:
        """Also gets the one that a fault cut short."""
        self._made.append(attempt)


def _for_workers(policy: Policy) -> Policy:
    """A fresh one on the CPU, since Ray hides the GPU from workers."""
    network = policy.network
    return Policy(
        copy.deepcopy(network).cpu() if network.device.type != "cpu" else network, policy.config
    )


class Cluster:
    """A worker that dies is replaced, and what it was asked to do is asked again."""

    def __init__(self, config: Config, workers: int, address: str | None) -> None:
        local = {
            "address": "local",
            "num_cpus": workers,
            "include_dashboard": False,
            "_node_ip_address": "127.0.0.1",
            "object_store_memory": 300_000_000,
        }
        try:
            if address and address != "auto":  # Ray itself would keep trying for many minutes.
                where = urlsplit(address if "://" in address else f"//{address}")
                socket.create_connection((where.hostname, where.port or 0), 5).close()
            ray.init(
                **({"address": address} if address else local),
                log_to_driver=False,
                logging_level=logging.ERROR,
            )
        except (OSError, ValueError) as error:
            task = f"join a Ray cluster at {address} (HOST:PORT)" if address else "start Ray"
            raise InputError(f"cannot {task}: {error}") from error
        if (cores := ray.cluster_resources().get("CPU", 0)) < workers:
            ray.shutdown()
            raise InputError(f"the cluster has {cores:g} CPUs, too few for {workers} workers")
        self._config, self._count, self._deaths = config, workers, 0
        self._pending: dict[Any, tuple[Any, str, tuple[Any, ...]]] = {}

    def __enter__(self) -> Self:
        self._stdout, sys.stdout = sys.stdout, sys.stderr  # Ray prints its notices among results.
        return self

    def __exit__(self, *_: object) -> None:
        ray.shutdown()
        sys.stdout = self._stdout

    def evaluate(
        self, agent: Agent, seed: int, numbers: Sequence[int], observers: Sequence[Observer] = ()
    ) -> Iterator[BinResult]:
        """In the order of `numbers`. The observers get each bin's attempts once it is done."""
        if isinstance(agent, Policy):
            agent = _for_workers(agent)
        shared, waiting, done = ray.put(agent), list(reversed(numbers)), {}
        for _ in range(min(self._count, len(numbers))):
            self._ask(self._hire(), "evaluate", shared, seed, waiting.pop())
        for number in numbers:
            while number not in done:
                worker, arguments, result = self._next_answer()
                done[arguments[2]] = result
                if waiting:
                    self._ask(worker, "evaluate", shared, seed, waiting.pop())
            result, attempts = done.pop(number)
            for attempt, observer in itertools.product(attempts, observers):
                observer.on_attempt(attempt)
            yield result

    def train(
        self, agent: OnlineAgent, attempts: int, seed: int, observers: Sequence[Observer]
    ) -> None:
        """A worker starts its next attempt only when its last one is stored."""

        def ask(worker: Any) -> None:
            require_disk(agent.run, self._config)
            number = agent.attempts + len(self._pending)
            policy = _for_workers(agent.policy)
            policy.exploration = agent.exploration
            policy.rng = np.random.default_rng([seed, number])
            self._ask(
                worker,
                "attempt",
                policy,
                agent.weights,
                bin_seed(Purpose.TRAINING, seed, number * MAX_IDLE_BINS),
            )

        faults = Faults()
        for _ in range(min(self._count, attempts - agent.attempts)):
            ask(self._hire())
        while self._pending:
            worker, _, attempt = self._next_answer()
            agent.store(attempt)
            if agent.attempts + len(self._pending) < attempts:
                ask(worker)
            agent.remember(attempt)
            for observer in (faults, *observers):
                observer.on_attempt(attempt)
            faults.check()
        faults.conclude()

    def _hire(self) -> Any:
        return ray.remote(num_cpus=1)(Worker).remote(self._config)

    def _ask(self, worker: Any, method: str, *arguments: Any) -> None:
        self._pending[getattr(worker, method).remote(*arguments)] = worker, method, arguments

    def _next_answer(self) -> tuple[Any, tuple[Any, ...], Any]:
        while True:
            (answer,), _ = ray.wait(list(self._pending))
            worker, method, arguments = self._pending.pop(answer)
            try:
                return worker, arguments, ray.get(answer)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except DEATHS as error:
                self._deaths += 1
                if self._deaths > MAX_DEATHS:
                    raise DeviceFault(
                        f"ray: {self._deaths} workers have died; the last: "
                        f"{str(error).splitlines()[0]}"
                    ) from error
                log.warning("a worker died; starting another")
                self._ask(self._hire(), method, *arguments)
