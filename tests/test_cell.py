"""Motion primitives, safety, the tool changer and the pick loop, on the simulated devices."""

import importlib.util
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import CENTRE, CONFIG, ROOT, Keeper, an_attempt

from grasp_suck.actions import Outcome, Primitive
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.errors import DeviceFault, Refused
from grasp_suck.loop import Ending, run_episode
from grasp_suck.robot.cell import Cell
from grasp_suck.robot.changer import MountedTool, slot_of
from grasp_suck.robot.motions import Manipulator
from grasp_suck_sim.simulation import Simulation

ACTION = an_attempt().action


class Watched:
    """An arm that notes where it is sent, and can fail at a given move."""

    def __init__(self, arm, fail_at=None):
        self.arm, self.fail_at, self.goals, self.state = arm, fail_at, [], arm.state

    def move_linear(self, goal, speed):
        self.goals.append(goal)
        if len(self.goals) == self.fail_at:
            raise DeviceFault("arm: silent")
        (self.arm.move_linear if goal.ndim == 2 else self.arm.move_joints)(goal, speed)

    move_joints = move_linear


def build(config=CONFIG, fail_at=None, tool=None, dry_run=False, count=3):
    simulation = Simulation(config)
    simulation.refill(2, count=count)
    arm, valve = Watched(simulation.arm, fail_at), simulation.arm
    motions = Manipulator(
        config, arm, valve, valve, tool or MountedTool(config, initial="small_cup")
    )
    return simulation, arm, Cell(config, motions, valve, valve, simulation, dry_run)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"target": (2.0, 0, 0.03)}, "leave the workspace"),
        ({"target": (CENTRE[0] + 0.18, CENTRE[1], 0.03)}, "wall"),
        ({"target": (*CENTRE, -0.02)}, "height"),
        ({"target": (math.nan, 0, 0)}, "finite"),
        ({"axis": (0.7071, 0, 0.7071)}, "lean"),
        ({"axis": (0.5, 0, 0.8660254), "target": (CENTRE[0] + 0.15, CENTRE[1], 0.01)}, "wall"),
        ({"primitive": Primitive.PUSH, "stroke": (0.3, 0)}, "wall"),
        ({"primitive": Primitive.GRASP}, "cannot grasp"),
        ({"tool": "laser"}, "no tool"),
    ],
)
def test_an_unsafe_action_is_refused_before_anything_moves(changes, cause):
    _, arm, cell = build(count=0)
    outcome, detail = cell.execute(replace(ACTION, **changes))
    assert (outcome, arm.goals) == (Outcome.INVALID, []) and cause in detail


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"motion": {"keep_out": [{"x": (0.7, 0.9), "y": (-0.31, -0.309), "z": (0.5, 0.6)}]}},
            "keep-out",
        ),
        ({"motion": {"place": (2.5, 0, 0.3)}}, "reach"),
        (
            {
                "tools": {
                    "bag_cup": {
                        "slot": dict.fromkeys(("front", "seated", "above"), (0, 0, 0, 0, 130, 0))
                    }
                }
            },
            "joint 5",
        ),
    ],
)
def test_the_whole_path_is_checked_first(changes, cause):
    _, arm, cell = build(CONFIG.changed(changes), count=0)
    outcome, detail = cell.execute(replace(ACTION, target=(CENTRE[0], -0.32, 0.03)))
    assert (outcome, arm.goals) == (Outcome.INVALID, []) and cause in detail


def test_a_dry_run_hovers_and_touches_nothing():
    simulation, arm, cell = build(dry_run=True)
    before, agent = simulation.world.snapshot(), Keeper()
    run_episode(cell, agent, [], 3)
    assert [attempt.outcome for attempt in agent.attempts] == [Outcome.UNKNOWN] * 3
    assert all(
        math.dist(at[0], before[i][0]) < 0.003 for i, at in simulation.world.snapshot().items()
    )
    length = CONFIG.tools[agent.attempts[0].action.tool].length
    tips = [goal[2, 3] + length * goal[2, 2] for goal in arm.goals if goal.ndim == 2]
    assert min(tips) > agent.attempts[0].action.target[2] + 0.06


def test_the_mounted_tool_survives_a_restart_and_an_interrupted_change_needs_confirming(tmp_path):
    def remembered():
        return MountedTool(CONFIG, tmp_path / "tool")

    with pytest.raises(DeviceFault, match="confirm_tool"):
        remembered().get()
    remembered().confirm("small_cup")
    simulation, _, cell = build(tool=remembered(), count=0)
    cell.observe()
    cell.execute(ACTION)
    assert remembered().get() == simulation.arm.tool.name == "bag_cup"
    remembered().confirm("small_cup")
    with pytest.raises(DeviceFault, match="silent"):
        build(tool=remembered(), fail_at=3)[2].execute(ACTION)
    _, arm, cell = build(tool=remembered())
    with pytest.raises(DeviceFault, match="confirm_tool"):
        cell.prepare()
    assert not arm.goals


def test_the_arm_is_not_driven_out_of_the_rack():
    simulation, arm, cell = build()
    simulation.arm.move_joints(np.radians(slot_of(CONFIG, "small_cup").seated), 1)
    with pytest.raises(DeviceFault, match="tool rack"):
        cell.prepare()
    assert not arm.goals


def test_a_fault_ends_all_motion_and_is_no_label():
    config = CONFIG.only_tools(["small_cup"])
    _, arm, cell = build(config, fail_at=4)
    agent = Keeper(config)
    with pytest.raises(DeviceFault):
        run_episode(cell, agent, [], 5)
    assert len(arm.goals) == 4
    assert [(a.outcome, a.after, a.detail) for a in agent.attempts] == [
        (Outcome.UNKNOWN, None, "arm: silent")
    ]
    cell.prepare()
    assert arm.goals[4][:2, 3] == pytest.approx(arm.goals[2][:2, 3], abs=0.01)  # Straight up first.
    assert cell.motions.at_home()


def test_only_an_emptied_bin_is_terminal():
    agent, cell = Keeper(), build()[2]
    assert run_episode(cell, agent, [], 1) is Ending.BUDGET and not agent.attempts[0].terminal
    assert run_episode(cell, agent, [], 20) is Ending.EMPTY
    assert [attempt.terminal for attempt in agent.attempts] == [False] * (
        len(agent.attempts) - 1
    ) + [True]


def test_a_drop_on_the_way_is_a_failure():
    config = CONFIG.only_tools(["bag_cup"])
    simulation = Simulation(config)
    simulation.refill(3)
    cell, agent = simulation.cell(), Keeper(config)
    go_place = cell.motions.go_place
    cell.motions.go_place = lambda: (simulation.arm.switch(False), go_place())
    run_episode(cell, agent, [], 3)
    assert any("," in attempt.detail for attempt in agent.attempts), "a second reading was taken"
    assert Outcome.SUCCESS not in [attempt.outcome for attempt in agent.attempts]


class Rtde:
    """The calls of ur_rtde that the example makes, on the simulated arm."""

    def __init__(self, arm):
        self.arm, self.stopped = arm, False

    def getActualQ(self):
        return list(self.arm.state()[0])

    def getActualTCPPose(self):
        flange = self.arm.state()[1]
        return [*flange[:3, 3], *Rotation.from_matrix(flange[:3, :3]).as_rotvec()]

    def isProtectiveStopped(self):
        return False

    def moveL(self, pose, speed):
        self.arm.move_linear(make_pose(Rotation.from_rotvec(pose[3:]).as_matrix(), pose[:3]), speed)
        return not self.stopped

    def moveJ(self, joints, speed):
        self.arm.move_joints(np.array(joints), speed)
        return not self.stopped


def test_the_example_arm_empties_a_bin_and_reports_a_stop():
    spec = importlib.util.spec_from_file_location("rtde_arm", ROOT / "examples/rtde_arm.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    config = CONFIG.changed({"motion": {"kinematics": "none"}})
    simulation = build(config)[0]
    robot, valve = Rtde(simulation.arm), simulation.arm
    motions = Manipulator(
        config,
        example.RtdeArm(robot, robot),
        valve,
        valve,
        MountedTool(config, initial="small_cup"),
    )
    assert (
        run_episode(Cell(config, motions, valve, valve, simulation), Keeper(), [], 20)
        is Ending.EMPTY
    )
    robot.stopped = True
    with pytest.raises(DeviceFault, match="arm: the move did not finish"):
        motions.go_place()


def test_a_post_that_a_cup_passes_stops_its_load_and_the_wider_gripper():
    post = {"x": (CENTRE[0] + 0.045, CENTRE[0] + 0.06), "y": (-0.31, -0.29), "z": (0, 0.2)}
    _, _, cell = build(CONFIG.changed({"motion": {"keep_out": [post]}}), count=0)
    with pytest.raises(Refused, match="the load would enter the keep-out"):
        cell.motions.check(replace(ACTION, target=(*CENTRE, 0.03)))
    with pytest.raises(Refused, match="the tool would enter the keep-out"):
        cell.motions.check(
            replace(ACTION, tool="gripper", primitive=Primitive.GRASP, target=(*CENTRE, 0.03))
        )
