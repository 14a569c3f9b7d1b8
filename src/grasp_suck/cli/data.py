"""The commands that work on stored runs."""

import contextlib
from argparse import Namespace
from typing import Any

from tqdm import tqdm

from grasp_suck.cli.common import check_output, percent, require_new_run, settings, show, table
from grasp_suck.core.atomic import write_atomic
from grasp_suck.errors import InputError
from grasp_suck.runs.folder import Run, attempts_behind
from grasp_suck.runs.settings import run_config, run_settings
from grasp_suck.runs.summary import RECENT, summarize
from grasp_suck.runs.trials import to_csv, trial_results
from grasp_suck.runs.writer import RunWriter


def describe_run(run: Run) -> tuple[dict[str, Any], str]:
    result = summarize(run, run.rows(), run_config(run).times)
    counts = "{attempts} in {episodes} episodes ({picks} picks, {pushes} pushes, {unknown} unknown)"
    overall, recent = percent(result["success_rate"]), percent(result["recent_success_rate"])
    hourly, changes = result["picks_per_hour"] or 0, result["tool_changes"]
    tools, refused_pushes = result["per_tool"].items(), result["refused_pushes"]
    rows: list[list[Any]] = [
        ["attempts", counts.format_map(result)],
        ["source", ", ".join(f"{name} ({count})" for name, count in result["sources"].items())],
        [
            "refused",
            f"{result['refused'] - refused_pushes} of the picks, {refused_pushes} of the pushes",
        ],
        ["successes", f"{result['successes']}: {overall} of picks, {recent} of the last {RECENT}"],
        *([f"  {tool}", f"{own['successes']} of {own['attempts']}"] for tool, own in tools),
        ["picks per hour", f"{hourly:.0f} by the configured times, with {changes} tool changes"],
        ["learner updates", result["updates"]],
    ]
    return result, f"{run.path}\n{table(rows)}"


def report(arguments: Namespace) -> None:
    check_output(arguments.html, ".html", ".htm")
    check_output(arguments.image, ".png")
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(Run(path)) for path in arguments.runs]
        results, texts = map(list, zip(*map(describe_run, runs), strict=True))
        if arguments.image:
            from grasp_suck.pictures import encode
            from grasp_suck.runs.gallery import Gallery, showpiece

            if not (rows := runs[0].rows()):
                raise InputError(f"{runs[0].path} holds no attempt to show")
            write_atomic(
                arguments.image, encode(Gallery(runs[0]).picture(showpiece(rows).number), "PNG")
            )
            texts.append(f"A pick over its Q maps: {arguments.image}")
        if arguments.html:
            from grasp_suck.runs.page import render

            write_atomic(arguments.html, render(runs))
            texts.append(f"The whole report: {arguments.html}")
    several = {"runs": dict(zip(map(str, arguments.runs), results, strict=True))}
    show(results[0] if len(runs) == 1 else several, "\n\n".join(texts), arguments)


def fit(arguments: Namespace) -> None:
    require_new_run(arguments.run)
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(Run(path)) for path in arguments.runs]
        chosen = settings(arguments, run_settings(runs[0]))
        config = chosen.cell
        from grasp_suck.learning.models import load_model
        from grasp_suck.learning.offline import OfflineFit

        offline = OfflineFit(
            runs, load_model(arguments.model, config, arguments.seed), config, arguments.seed
        )
        output = stack.enter_context(RunWriter(arguments.run, config, chosen.tools))
        offline.train(output, tqdm(range(arguments.updates), unit="update", disable=None))
        held_out = offline.held_out_report()
    result = {
        "updates": arguments.updates,
        "attempts": len(offline.learner.memory),
        "held_out": held_out,
    }
    text = f"{arguments.run}: {arguments.updates} updates on {result['attempts']} attempts\n"
    if held_out["picks"]:
        rows = [[f"{held_out['picks']} held-out picks", "accuracy", "log loss"]]
        for name, key in (("this model", ""), ("geometry alone", "geometry_")):
            accuracy, log_loss = held_out[f"{key}accuracy"], held_out[f"{key}log_loss"]
            rows.append([name, percent(accuracy), f"{log_loss:.3f}"])
        text += table(rows)
    else:
        text += "nothing was held out: that takes four episodes or more"
    show(result, text, arguments)


def export(arguments: Namespace) -> None:
    check_output(arguments.output, ".h5", ".hdf5", ".safetensors")
    with Run(arguments.source) as run:
        if arguments.output.suffix.lower() == ".safetensors":
            from grasp_suck.learning.models import fingerprint, load_model, save_model

            network = load_model(run.path, run_settings(run).picking.on_cpu())
            save_model(arguments.output, network, network.experience)
            print(
                f"{arguments.output}: the weights {fingerprint(network)}, "
                f"after {network.experience} attempts"
            )
        else:
            from grasp_suck.runs.export import export as write

            count = write(
                run, arguments.output, lambda steps: tqdm(steps, unit="attempt", disable=None)
            )
            print(f"{arguments.output}: {count} transitions")


def trials(arguments: Namespace) -> None:
    check_output(arguments.csv, ".csv")
    with Run(arguments.source) as run:
        results = trial_results(run, run.rows())
    if not results:
        raise InputError(f"{arguments.source} holds no trials; launch with trials:=N")
    if arguments.csv:
        write_atomic(arguments.csv, to_csv(results))
    rows = [list(results[0])[:-1], *(list(result.values())[:-1] for result in results)]
    passed, failed = (
        sum(result["result"] == word for result in results) for word in ("pass", "fail")
    )
    show({"trials": results}, f"{table(rows)}\n{passed} of {passed + failed} passed", arguments)


def correct(arguments: Namespace) -> None:
    with RunWriter(arguments.source, None) as writer:
        writer.correct(arguments.attempt, arguments.outcome)
        sensed = writer.sensed_outcomes()[arguments.attempt]
    print(
        f"attempt {arguments.attempt} now counts as {arguments.outcome}; it was sensed as {sensed}"
    )


def retract(arguments: Namespace) -> None:
    with RunWriter(arguments.source, None) as run:
        first, last = arguments.first, arguments.last or run.count()
        config = run_config(run).on_cpu()
        from grasp_suck.learning import retraction

        retraction.retract(run, config, first, last)
        back_to = max(map(attempts_behind, run.checkpoints()), default=run.count())
        with tqdm(total=run.count(), initial=back_to, unit="attempt", disable=None) as bar:
            updates = 0
            for number in retraction.relearn(run, config, arguments.seed):
                updates += 1
                bar.update(number - bar.n)
    text = (
        f"attempts {first} to {last} now count as unknown, and the weights hold nothing of them; "
        f"learning again took {updates} updates"
    )
    show({"first": first, "last": last, "updates": updates}, text, arguments)
