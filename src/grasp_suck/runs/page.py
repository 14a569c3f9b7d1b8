"""The report as one self-contained page."""

import base64
import io

import jinja2
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from grasp_suck.assets import REPORT
from grasp_suck.pictures import encode
from grasp_suck.runs.folder import Row, Run
from grasp_suck.runs.gallery import MISSES, Gallery, selection
from grasp_suck.runs.settings import run_config
from grasp_suck.runs.summary import learning_curve, summarize
from grasp_suck.runs.trials import trial_results

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def render(runs: list[Run]) -> bytes:
    """With several runs, their curves and figures stand side by side."""
    rows = [run.rows() for run in runs]
    names = [run.path.absolute().name for run in runs]
    sections = []
    for index, (run, own) in enumerate(zip(runs, rows, strict=True)):
        gallery, sensed = Gallery(run), run.sensed_outcomes()
        cards = [
            {"row": row, "miss": row.outcome in MISSES, "sensed": sensed.get(row.number),
             "attempt": run.attempt(row.number),
             "image": _address("jpeg", encode(gallery.picture(row.number, 220), "JPEG"))}
            for row in selection(own)
        ]  # fmt: skip
        sections.append({
            "name": names[index] if names.count(names[index]) == 1 else str(run.path),
            "color": COLORS[index % len(COLORS)], "cards": cards, "trials": trial_results(run, own),
            **summarize(run, own, run_config(run).times),
        })  # fmt: skip
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters["percent"] = lambda rate: "n/a" if rate is None else f"{rate:.0%}"
    template = templates.from_string(REPORT.read_text())
    return template.render(
        runs=sections, curve=_address("svg+xml", _curves(rows)), colors=COLORS
    ).encode()


def _curves(runs: list[list[Row]]) -> bytes:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    axes = figure.subplots()
    for index, rows in enumerate(runs):
        numbers, rate, low, high = learning_curve(rows)
        axes.plot(numbers, rate, color=COLORS[index % len(COLORS)])
        axes.fill_between(
            numbers, low, high, color=COLORS[index % len(COLORS)], alpha=0.15, linewidth=0
        )
    axes.set(xlabel="attempt", ylabel="picks that succeed", ylim=(0, 1.02), xlim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    content = io.BytesIO()
    figure.savefig(content, format="svg")
    return content.getvalue()


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
