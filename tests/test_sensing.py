"""Sensors are checked against each other, and the doctor vouches only for what it checked."""

import itertools
from dataclasses import replace

import pytest
from support import CENTRE, CONFIG, DATA, Keeper, needs_data, put_block

from grasp_suck.actions import Outcome
from grasp_suck.app.doctor import Doctor
from grasp_suck.errors import DeviceFault, InputError
from grasp_suck.loop import Ending, run_episode
from grasp_suck.robot.changer import MountedTool
from grasp_suck_sim.simulation import Simulation

X, Y = CENTRE
PATIENT = CONFIG.changed({"limits": {"settle_seconds": 0.2}, "sim": {"camera_tilt": (15, 15)}})


def with_block(tool, config=PATIENT):
    config = config.only_tools([tool])
    simulation = Simulation(config)
    simulation.refill(0, count=0)
    put_block(simulation, (0.1, 0.05, 0.03))
    return simulation, Keeper(config)


def faults(simulation, agent, words):
    with pytest.raises(DeviceFault, match=words):
        run_episode(simulation.cell(), agent, [], 3)
    assert not simulation.world.crashes
    return [attempt.outcome for attempt in agent.attempts]


@pytest.mark.parametrize("sound_readings", range(6))
def test_a_sensor_that_sticks_high_at_any_moment_gives_no_success(sound_readings):
    simulation, agent = with_block("bag_cup")
    read, count = simulation.arm.read, itertools.count()
    simulation.arm.read = lambda: read() if next(count) < sound_readings else 900
    assert set(faults(simulation, agent, "^vacuum: its sensor reads 900")) <= {Outcome.UNKNOWN}


def test_a_sensor_that_is_stuck_low_is_found_by_the_camera():
    simulation, agent = with_block("bag_cup")
    simulation.arm.read = lambda: 170
    assert faults(simulation, agent, "^vacuum: .*camera sees a load") == [Outcome.UNKNOWN]
    assert simulation.arm.tool.load()


def test_a_hold_must_show_in_the_next_frame():
    simulation, agent = with_block(
        "bag_cup", PATIENT.changed({"sim": {"force_scale": {"bag_cup": 0}}})
    )
    readings = iter([180, 180, 180, 700, 700, 180])
    simulation.arm.read = lambda: next(readings)
    assert faults(simulation, agent, "^vacuum: .*next frame shows nothing") == [Outcome.UNKNOWN]


@pytest.mark.parametrize("tool", ["bag_cup", "gripper"])
def test_a_load_that_sticks_is_found_before_the_next_pick_and_again_on_resume(tool):
    simulation, agent = with_block(tool)
    simulation.arm.sticky = True
    assert (
        faults(simulation, agent, "sticks")
        == faults(simulation, agent, "sticks")
        == [Outcome.UNKNOWN]
    )


@pytest.mark.parametrize("thin", [False, True])
def test_a_drop_after_the_last_look_or_an_unseen_load_gives_no_wrong_label(thin, monkeypatch):
    simulation, agent = with_block("gripper")
    cell = simulation.cell()
    go_place = cell.motions.go_place
    if thin:
        monkeypatch.setattr("grasp_suck.robot.cell.held_share", lambda *_: 0.0)
    else:
        cell.motions.go_place = lambda: (simulation.arm.grip(False), go_place())
    run_episode(cell, agent, [], 1)
    assert [attempt.outcome for attempt in agent.attempts] == [Outcome.UNKNOWN]
    assert len(simulation.world.placed) == thin


@needs_data
def test_a_cup_that_reads_held_while_it_is_open_is_a_fault(command, tmp_path):
    config = DATA / "cases/cells/threshold_of_one.yaml"
    said = command(
        "train", "--run", tmp_path / "r", "--attempts", 5, "--config", config, fails=True
    )
    assert "vacuum: its sensor" in said and "hold_threshold is 1" in said


@pytest.mark.parametrize("moving_frames", [2, 10**6])
def test_a_scene_that_moves_gets_no_action_until_it_is_still(moving_frames):
    simulation, agent = with_block(
        "bag_cup", PATIENT.changed({"limits": {"settle_seconds": 1 + 60 * (moving_frames < 9)}})
    )
    capture, count, world = simulation.capture, itertools.count(), simulation.world

    def restless():
        if (number := next(count)) < moving_frames:
            world.restore({0: ((X + 0.05 * (number % 2), Y, 0.015), (0, 0, 0, 1))})
        return capture()

    simulation.capture = restless
    if moving_frames > 9:
        assert faults(simulation, agent, "^camera: .*keeps moving") == []
    else:
        assert run_episode(simulation.cell(), agent, [], 3) is Ending.EMPTY
        assert agent.attempts[0].action.position[0] == pytest.approx(X + 0.05, abs=0.02)


def verdicts(simulation):
    cell, arm = simulation.cell(), simulation.arm
    doctor = Doctor(simulation.config, arm, cell.motions, arm, simulation, lambda: "lit")
    return {name: verdict for verdict, name, _ in doctor.examine() if verdict != "ok"}


@pytest.mark.parametrize(
    ("spoil", "check"),
    [
        (lambda s: setattr(s.arm, "read", lambda: 1023), "vacuum"),
        (lambda s: setattr(s.arm, "read", lambda: 0), "vacuum"),
        (lambda s: s.world.slide_bin((0.012, 0)), "bin"),
        (lambda s: s.world.slide_bin((0.04, 0.03)), "bin"),
        (lambda s: s.camera.bump(2), "floor"),
        (lambda s: s.world.add_obstacle((0.4, 0.07, 0.05), (X + 0.22, Y, 0.16)), "scene"),
        (lambda s: put_block(s, (0.05, 0.05, 0.3)), "scene"),
        (lambda s: put_block(s, (0.05, 0.05, 0.05), finish="clear"), "sight"),
    ],
)
def test_the_doctor_fails_each_fault(spoil, check):
    simulation = Simulation(PATIENT)
    assert verdicts(simulation) == {}
    spoil(simulation)
    assert verdicts(simulation)[check] == "FIX"


def test_the_doctor_does_not_vouch_for_what_it_cannot_check():
    simulation = Simulation(PATIENT.changed({"motion": {"kinematics": "none"}}))
    put_block(simulation, (0.05, 0.05, 0.03))
    assert verdicts(simulation) == {"reach": "skip", "sight": "skip"}
    simulation.capture = lambda frame=simulation.capture(): replace(frame, depth=frame.depth * 9)  # noqa: B008
    assert verdicts(simulation)["floor"] == "skip"


def test_two_cells_cannot_share_a_tool_file(tmp_path):
    first = MountedTool(CONFIG, tmp_path / "tool")
    first.lock()
    with pytest.raises(InputError, match="another cell"):
        MountedTool(CONFIG, tmp_path / "tool").lock()
