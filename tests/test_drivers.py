"""The drivers on real sockets and terminals, against the emulators and the firmware."""

import socket
import subprocess
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CONFIG, ROOT, free_port, wait_until

from grasp_suck.cell.kinematics import DOWN, make_pose, tool_orientation
from grasp_suck.drivers.abb import AbbArm, parse_reply
from grasp_suck.drivers.lamp import Lamp, Signal
from grasp_suck.drivers.vacuum import VacuumBoard, parse_reading
from grasp_suck.errors import DeviceFault
from grasp_suck_sim.emulators.boards import Board, VacuumPump
from grasp_suck_sim.emulators.controller import Controller
from grasp_suck_sim.simulation import Simulation

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
GOAL = make_pose(tool_orientation(0.4, (0.3, 0, 0.91**0.5)), (0.9, 0.2, 1.1))


@pytest.fixture(params=[True, False], ids=["with_id", "without_id"])
def rig(request):
    arm = Simulation(CONFIG).arm
    controller = Controller(arm, with_id=request.param)
    driver = AbbArm("127.0.0.1", controller.port, timeout=2)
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
        driver.move_linear(GOAL, 1)
    controller.restart()
    assert driver.state()[1] == pytest.approx(arm.state()[1], abs=3e-3)
    assert len(controller.moves) == 1


def test_an_unreachable_target_an_absent_controller_and_a_wrong_dialect(rig):
    driver, controller, _ = rig
    with pytest.raises(DeviceFault, match="the controller speaks"):
        AbbArm(
            "127.0.0.1", controller.port, "without_id" if controller._with_id else "with_id"
        ).state()
    with pytest.raises(DeviceFault, match="no reply.*pendant"):
        driver.move_linear(make_pose(DOWN, (1.6, 0.3, 1.05)), 2)
    with pytest.raises(DeviceFault, match="no connection"):
        AbbArm("127.0.0.1", free_port()).state()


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


@quick
@given(
    st.lists(st.integers(-40000, 40000), min_size=6, max_size=6), st.none() | st.integers(0, 999)
)
def test_a_reply_is_whole_only_with_its_last_digit(hundredths, id_):
    joints = [value / 100 for value in hundredths]
    head = "4 1" if id_ is None else f"4 {id_} 1"
    reply = " ".join([head, *(f"{value:.2f}" for value in joints)]).encode()
    assert parse_reply(reply, 4, id_) == (True, joints)
    assert all(parse_reply(reply[:cut], 4, id_) is None for cut in range(len(reply)))


@quick
@given(st.binary(max_size=200))
def test_noise_is_never_a_reply_or_a_reading(noise):
    try:
        reply = parse_reply(b"4 7 1 " + noise, 4, 7)
    except DeviceFault:
        reply = None
    assert reply is None
    assert parse_reading(noise) is None or noise.strip().isdigit()


def test_a_reading_needs_its_line_end_and_range():
    assert [parse_reading(line) for line in (b"0\r\n", b"1023\r\n", b"1024\r\n", b"55", b"")] == [
        0,
        1023,
        None,
        None,
        None,
    ]


def pump(path):
    return VacuumPump(path, lambda on: None, lambda: 612)


def test_the_vacuum_outlasts_the_reset_and_silence_is_no_reading(tmp_path):
    board, driver = pump(tmp_path / "v"), VacuumBoard(str(tmp_path / "v"), 0)
    driver.switch(True)
    assert board.is_on and driver.read() == 612
    board.mute = True
    with pytest.raises(DeviceFault, match="vacuum: .*does not answer"):
        driver.read()
    board.mute = False
    assert driver.read() == 612 and board.is_on  # It was not reset, so it still holds.
    board.unplug()
    with pytest.raises(DeviceFault, match="vacuum: .*plugged in"):
        driver.read()
    board.plug()
    assert driver.read() == 612
    board.unplug()


def test_swapped_ports_are_found_before_the_valve_can_switch(tmp_path):
    board, light = pump(tmp_path / "light"), Board(tmp_path / "vacuum")
    driver = VacuumBoard(str(light.link), 0, other_port=str(board.link))
    lamp = Lamp(str(board.link), lambda: driver.is_elsewhere(str(board.link)))
    lamp.show(Signal.FAILURE)
    with pytest.raises(DeviceFault, match="swapped"):
        driver.switch(True)
    lamp.close()
    trusting = Lamp(str(board.link), lambda: True)
    trusting.show(Signal.FAILURE)
    with pytest.raises(DeviceFault, match="a vacuum board answers"):
        trusting.check()
    trusting.close()
    assert set(board.received) == set(light.received) == {ord("s")}
    board.unplug()
    light.unplug()


@pytest.fixture(scope="session")
def firmware(tmp_path_factory):
    build = tmp_path_factory.mktemp("firmware")
    subprocess.run(["make", "-s", "-C", ROOT / "firmware", f"BUILD={build}"], check=True)
    subprocess.run(
        ["cc", "-O2", ROOT / "tests/uno.c", "-o", build / "uno", "-lsimavr", "-lelf", "-lutil"],
        check=True,
    )
    return build


class Uno:
    def __init__(self, build, sketch):
        self.process = subprocess.Popen(
            [build / "uno", build / f"{sketch}.elf"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        self.port = next(line.split()[1] for line in self.process.stdout if line.startswith("port"))
        self.pins = []
        threading.Thread(
            target=lambda: [self.pins.append(line.strip()) for line in self.process.stdout],
            daemon=True,
        ).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.wait(10)


def test_the_vacuum_driver_against_its_firmware(firmware):
    with Uno(firmware, "vacuum") as uno:
        driver = VacuumBoard(uno.port, 0)
        assert driver.read() == 0
        for millivolts, counts in ((2500, 511), (5000, 1023)):
            uno.process.stdin.write(f"{millivolts}\n")
            wait_until(lambda counts=counts: abs(driver.read() - counts) <= 1, timeout=10)
        driver.switch(True)
        driver.switch(False)
        wait_until(lambda: uno.pins == ["pin 4 1", "pin 4 0"], timeout=10)


def test_the_lamp_driver_against_its_firmware(firmware):
    pins = {
        Signal.SUCCESS: [5],
        Signal.FAILURE: [6],
        Signal.INVALID: [7],
        Signal.REFILL: [5, 8],
        Signal.FAULT: [7, 8],
    }
    with Uno(firmware, "lamp") as uno:
        lamp = Lamp(uno.port, lambda: True)
        assert "is open" in lamp.check() and not uno.pins
        for signal, lit in pins.items():
            lamp.show(signal)
            expected = sorted(f"pin {pin} {level}" for pin in lit for level in (0, 1))
            wait_until(lambda expected=expected: sorted(uno.pins) == expected, signal.name, 30)
            uno.pins.clear()
        lamp.close()
