"""The boards' drivers on real terminals, against the emulators and the firmware."""

import subprocess
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, wait_until

from grasp_suck.drivers.lamp import Lamp, Signal
from grasp_suck.drivers.vacuum import VacuumBoard, parse_reading
from grasp_suck.errors import DeviceFault
from grasp_suck_sim.emulators.boards import Board, VacuumPump

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@quick
@given(st.binary(max_size=200))
def test_noise_is_never_a_reading(noise):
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
