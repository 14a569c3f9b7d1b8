import sys

import pytest
from support import CONFIG

from grasp_suck.cli.main import main
from grasp_suck.runs.writer import RunWriter


@pytest.fixture
def run(tmp_path):
    with RunWriter(tmp_path / "run", CONFIG) as writer:
        yield writer


@pytest.fixture(scope="session")
def shipped():
    from grasp_suck.learning.models import load_model

    return load_model(None, CONFIG)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `grasp-suck` in this process.

    Returns what it printed, or with `fails` its one-line error.
    """

    def call(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["grasp-suck", *map(str, arguments)])
        capsys.readouterr()
        if not fails:
            main()
            return capsys.readouterr().out
        with pytest.raises(SystemExit) as stop:
            main()
        assert isinstance(stop.value.code, str) and "\n" not in stop.value.code
        assert capsys.readouterr().out == ""
        return stop.value.code

    return call
