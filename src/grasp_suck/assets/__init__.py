"""The files that ship with the library."""

from pathlib import Path

MODEL = Path(__file__).with_name("model.safetensors")
URDF = Path(__file__).with_name("irb1660id.urdf")
REPORT = Path(__file__).with_name("report.html")
