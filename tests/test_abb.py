"""The ABB driver on a real socket, against the emulated controller."""

import contextlib
import socket

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp
from support import CONFIG, SPACE, free_port, wait_until

from grasp_suck.cell.kinematics import DOWN, make_pose, tool_orientation
from grasp_suck.drivers.abb import AbbArm, parse_reply
from grasp_suck.errors import DeviceFault
from grasp_suck_sim.emulators import controller as emulator
from grasp_suck_sim.emulators.controller import NUMBER_FORMATS, Controller
from grasp_suck_sim.emulators.mechanism import Mechanism
from grasp_suck_sim.simulation import Simulation

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
GOAL = make_pose(tool_orientation(0.4, (0.3, 0, 0.91**0.5)), (0.9, 0.2, 1.1))
HOME = np.radians(CONFIG.motion.home)
LENGTH = 0.705
IRB_1660 = Mechanism()
ANOTHER_ARM = Mechanism(
    ((0, 0, 0), (0.1, 0, 0.615), (0, 0, 0.705), (0, 0, 0.135), (0.755, 0, 0), (0.085, 0, 0))
)


@pytest.fixture(params=[True, False], ids=["with_id", "without_id"])
def rig(request):
    arm = Simulation(CONFIG).arm
    controller = Controller(arm, with_id=request.param)
    driver = AbbArm("127.0.0.1", controller.port, timeout=1.5)
    yield driver, controller, arm
    driver.close()
    controller.close()


def test_it_moves_in_both_dialects_whatever_was_left_set(rig):
    driver, controller, arm = rig
    controller.tool, controller.fault = make_pose(np.eye(3), (0, 0, 0.3)), "split"
    driver.move_linear(GOAL, 0.25)
    assert (
        arm.state()[1] == pytest.approx(GOAL, abs=1e-4)
        and controller.fine
        and controller.speed == 250
    )
    driver.move_joints(np.radians(CONFIG.motion.home), 0.5)
    assert driver.state()[0] == pytest.approx(np.radians(CONFIG.motion.home), abs=1e-3)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("silent", "no reply"),
        ("refuse", "refused"),
        ("disconnect", "no connection"),
        ("late", "no connection"),
    ],
)
def test_a_motion_is_never_resent_and_an_old_reply_is_never_believed(rig, fault, cause):
    driver, controller, arm = rig
    controller.fault = fault
    with pytest.raises(DeviceFault, match=f"arm: .*{cause}"):
        driver.move_linear(GOAL, 2)
    controller.restart()
    assert driver.state()[1] == pytest.approx(arm.state()[1], abs=3e-3)
    assert len(controller.moves) == 1


def test_an_unreachable_target_an_absent_controller_and_a_wrong_dialect(rig):
    driver, controller, _ = rig
    with pytest.raises(DeviceFault, match="the controller speaks"):
        AbbArm(
            "127.0.0.1", controller.port, "without_id" if controller._with_id else "with_id", 1
        ).state()
    with pytest.raises(DeviceFault, match="arm: .*out of reach"):
        driver.move_linear(make_pose(DOWN, (1.6, 0.3, 1.05)), 2)
    assert not controller.moves
    with pytest.raises(DeviceFault, match="no reply.*pendant"):
        driver.move_joints(np.radians([0, 0, 0, 0, 130, 0]), 2)  # The arm's fault halts it.
    with pytest.raises(DeviceFault, match="no connection"):
        AbbArm("127.0.0.1", free_port(), timeout=0.3).state()


def test_the_emulator_has_the_quirks_of_the_fact_sheet(rig):
    _, controller, _ = rig
    with socket.create_connection(("127.0.0.1", controller.port), 5) as link:

        def ask(request):
            link.sendall(request)
            return link.recv(100)

        answers = [ask(b"00 007 #"), ask(b"no terminator"), ask(b"55 008 #")]
    assert answers == (
        [b"0 7 1 ", b"0 7 0 ", b"55 8 0 "] if controller._with_id else [b"0 0 ", b"0 0 ", b"55 0 "]
    )


def test_nothing_listens_just_after_a_disconnect_and_the_driver_waits(rig, monkeypatch):
    driver, controller, arm = rig
    monkeypatch.setattr(emulator, "LISTEN_GAP", 0.6)
    driver.state()
    driver.close()

    def refused():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", controller.port)) != 0

    wait_until(refused, "the gap", 20)
    assert driver.state()[0] == pytest.approx(arm.state()[0], abs=1e-3)


@pytest.mark.parametrize("failure", ["garbled", "dropped", "lost"])
def test_a_read_that_fails_in_the_middle_of_a_move_is_repeated_and_no_piece_is(
    failure, monkeypatch
):
    send, failed = Controller._send, []

    def send_badly_once(self, client, ok, data=""):
        if not (data and self.moves) or failed:
            return send(self, client, ok, data)
        failed.append(data)
        if failure == "dropped":
            client.shutdown(socket.SHUT_RDWR)
        elif failure == "garbled":
            send(self, client, ok, data.replace(" ", "? ", 1))

    with recording(timeout=1.5) as (driver, arm):
        driver.move_linear(GOAL, 1)
        pieces = len(arm.paths)
    monkeypatch.setattr(Controller, "_send", send_badly_once)
    with recording(timeout=1.5) as (driver, arm):
        assert strayed(driver, arm, GOAL) < 0.001
        assert failed and len(arm.paths) == pieces > 1


def test_the_emulator_writes_numbers_in_each_form():
    assert [[write(value, 2) for value in (12.5, 90.0, -0.001)] for write in NUMBER_FORMATS] == [
        ["12.50", "90.00", "-0.00"],
        ["12.50", "90", "-0"],
        ["12.5", "90", "-0"],
        ["1.25E+01", "9E+01", "-0E+00"],
    ]


@quick
@given(
    st.lists(st.integers(-40000, 40000) | st.sampled_from([0, 100, 1000]), min_size=6, max_size=6),
    st.sampled_from([*NUMBER_FORMATS, lambda value, _: f"{value:+.6e} "]),
    st.none() | st.integers(0, 998),
)
def test_a_reading_in_any_form_is_whole_only_with_the_next_reply(hundredths, write, id_):
    joints = [value / 100 for value in hundredths]
    head, end = ("4 1", "0 1 ") if id_ is None else (f"4 {id_} 1", f"0 {id_ + 1} 1 ")
    reply = (" ".join([head, *(write(value, 2) for value in joints)]) + end).encode()
    assert parse_reply(reply, 4, id_, end.encode()) == (True, joints)
    assert all(parse_reply(reply[:cut], 4, id_, end.encode()) is None for cut in range(len(reply)))


@pytest.mark.parametrize("last", [b"nan", b"inf", b"1e999", b"1_0", b"1,5", b"6 7", b"\xff"])
def test_what_is_no_number_is_no_reading(last):
    with pytest.raises(DeviceFault, match="cannot read"):
        parse_reply(b"4 7 1 1 2 3 4 5 " + last + b"0 8 1 ", 4, 7, b"0 8 1 ")


class RecordingArm:
    def __init__(self, mechanism):
        self.mechanism, self.joints, self.paths = mechanism, HOME, []

    def state(self):
        return self.joints, self.mechanism.flanges(self.joints[None])[0]

    def follow(self, path, speed):
        self.paths.append(path(np.arange(1, 21) / 20))
        self.joints = self.mechanism.nearest_joints(self.paths[-1][-1], self.joints)


@contextlib.contextmanager
def recording(mechanism=IRB_1660, **options):
    arm = RecordingArm(mechanism)
    with contextlib.closing(Controller(arm)) as controller:
        controller.mechanism = mechanism
        with contextlib.closing(AbbArm("127.0.0.1", controller.port, **options)) as driver:
            yield driver, arm


def off_the_line(start, goal, poses, length=LENGTH):
    """The furthest that the flange, the tip or an open finger gets from a straight move."""
    points = np.array([(0, 0, 0), (0, 0, length), (0.057, 0, length), (-0.057, 0, length)]).T
    turn = Slerp([0, 1], Rotation.from_matrix([start[:3, :3], goal[:3, :3]]))
    real = poses[:, None, :3, :3] @ points + poses[:, None, :3, 3:]
    nearest = np.full((len(poses), 1), 0.5)
    for span in (0.5, 0.05, 0.005, 0.0005):
        shares = np.clip(nearest + np.linspace(-span, span, 21), 0, 1)
        line = turn(shares.ravel()).as_matrix().reshape(*shares.shape, 3, 3) @ points
        line += start[:3, 3:] + shares[..., None, None] * (goal - start)[:3, 3:]
        gaps = np.linalg.norm(real - line, axis=2).max(2)
        nearest = np.take_along_axis(shares, gaps.argmin(1)[:, None], 1)
    return gaps.min(1).max()


def strayed(driver, arm, goal, length=LENGTH):
    start, arm.paths = arm.state()[1], []
    driver.move_linear(goal, 1)
    assert arm.state()[1] == pytest.approx(goal, abs=2e-4)
    return off_the_line(start, goal, np.concatenate(arm.paths), length)


def a_pick(rng, length=LENGTH):
    """The flange's goals on the way from home into the bin, and on to the place bin."""
    lean, side = rng.choice([0, rng.uniform(0, np.radians(30))]), rng.uniform(0, 2 * np.pi)
    axis = np.array([np.sin(lean) * np.cos(side), np.sin(lean) * np.sin(side), np.cos(lean)])
    yaw = rng.uniform(-np.pi / 2, np.pi / 2)
    leaning, upright = tool_orientation(yaw, axis), tool_orientation(yaw)
    tip = np.array([rng.uniform(*SPACE.x), rng.uniform(*SPACE.y), rng.uniform(0, 0.1)])
    standoff, high = tip + 0.025 * axis, CONFIG.motion.travel_height
    stops = {
        "travel": (leaning, (*standoff[:2], high)),
        "descent": (leaning, standoff),
        "approach": (leaning, tip),
        "lift": (leaning, (*tip[:2], high)),
        "transfer": (upright, (*CONFIG.motion.place[:2], high)),
        "lowering": (upright, CONFIG.motion.place),
    }
    return {name: make_pose(turn, at - length * turn[:, 2]) for name, (turn, at) in stops.items()}


def test_the_emulator_keeps_its_tcp_on_the_line_and_turns_the_wrist_joint_by_joint():
    # The pose that the reference cell's controller reported for these joints.
    joints = np.radians([-21.69, 12.66, 4.93, -1.08, 72.37, -23.43])
    start = IRB_1660.flanges(joints[None])[0]
    assert start[:3, 3] == pytest.approx((0.91252, -0.36556, 0.93448), abs=1e-4)
    tool, shares = make_pose(np.eye(3), (0.01, 0, 0.3)), np.arange(1, 11) / 10
    poses = IRB_1660.linear_move(joints, GOAL @ tool, tool)(shares)
    line = np.linspace(start @ tool, GOAL @ tool, 11)[1:, :3, 3]
    assert (poses @ tool)[:, :3, 3] == pytest.approx(line) and np.allclose(poses[-1], GOAL)
    wrists = np.array([IRB_1660.nearest_joints(pose, joints)[3:] for pose in poses])
    assert wrists == pytest.approx(np.linspace(joints[3:], wrists[-1], 11)[1:], abs=1e-6)
    assert off_the_line(start, GOAL, poses) > 0.01


@pytest.mark.parametrize(
    ("mechanism", "length", "picks", "most_pieces"),
    [(IRB_1660, LENGTH, 8, 25), (IRB_1660, 0.15, 3, 20), (ANOTHER_ARM, LENGTH, 2, 120)],
    ids=["standard_tools", "short_tool", "arm_without_a_model"],
)
def test_the_whole_tool_stays_within_a_millimetre_of_the_line(
    mechanism, length, picks, most_pieces
):
    rng, pieces = np.random.default_rng(0), 0
    tools = [CONFIG.tools["gripper"].model_copy(update={"length": length})]
    with recording(mechanism, tools=tools) as (driver, arm):
        for _ in range(picks):
            arm.joints = HOME
            for name, goal in a_pick(rng, length).items():
                assert strayed(driver, arm, goal, length) < 0.001, name
                pieces += len(arm.paths)
    assert pieces / picks < most_pieces


@pytest.mark.parametrize("mechanism", [IRB_1660, ANOTHER_ARM], ids=["modelled", "without_a_model"])
def test_near_the_wrist_singularity_it_keeps_to_the_line_or_refuses(mechanism):
    refused = []
    with recording(mechanism) as (driver, arm):
        for aside in (0, 1, 5, 15, 30):  # The nearest that joint 5 comes to zero, about.
            arm.joints, arm.paths = np.radians([0, 10, 0, 0, 25, 0]), []
            start = arm.state()[1]
            start[:3, :3] = (
                Rotation.from_euler("z", aside, degrees=True).as_matrix() @ start[:3, :3]
            )
            arm.joints = mechanism.nearest_joints(start, arm.joints)
            goal = make_pose(start[:3, :3], start[:3, 3] - (0, 0, 0.5))
            try:
                driver.move_linear(goal, 1)
            except DeviceFault as fault:
                assert "singularity" in str(fault)
                assert mechanism is ANOTHER_ARM or not arm.paths
                refused.append(aside)
            assert not arm.paths or off_the_line(start, goal, np.concatenate(arm.paths)) < 0.001
    assert refused == ([0, 1] if mechanism is IRB_1660 else [0, 1, 5])
