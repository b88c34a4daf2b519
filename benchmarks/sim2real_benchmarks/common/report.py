"""A benchmark's results: tables as JSON and Markdown, and a plot."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite.binding import get_host_cpu_name
from matplotlib.figure import Figure

from sim2real_agents.evaluation.episodes import EVALUATION_SEED, wilson_interval
from sim2real_envs.engine.kernels.threads import usable_cores
from sim2real_envs.files import atomically, write_json

FORMAT_VERSION = 1
_PACKAGES = ("sim2real-envs", "numba", "gymnasium", "onnxruntime", "torch", "vizdoom")


class Table(NamedTuple):
    """Rows whose keys are the columns, with notes to go beneath."""

    title: str
    rows: list[dict[str, Any]]
    notes: str = ""


class Results(NamedTuple):
    """What a benchmark's `measure` returns."""

    tables: list[Table]
    plot: Figure


def publish(name: str, command: str, results: Results, out: Path) -> dict[str, Any]:
    """Write `NAME.json`, `NAME.md` and `NAME.png`. Return the first, and the second as `report`."""
    versions = {each.name.lower(): each.version for each in distributions()}
    stored = {
        "format_version": FORMAT_VERSION,
        "benchmark": name,
        "command": command,
        "first_seeds": {"training": 0, "evaluation": EVALUATION_SEED},
        "machine": {
            "system": f"{platform.system()} {platform.machine()}",
            "processor": get_host_cpu_name(),
            "cores": usable_cores(),
        },
        "versions": {"python": platform.python_version()}
        | {package: versions[package] for package in _PACKAGES if package in versions},
        "tables": [table._asdict() for table in results.tables],
    }
    report = markdown(stored, f"{name}.png")
    with atomically(out / f"{name}.png") as scratch:
        results.plot.savefig(scratch, dpi=80)
    with atomically(out / f"{name}.md") as scratch:
        scratch.write_text(report + "\n", encoding="utf-8")
    write_json(out / f"{name}.json", stored)
    return stored | {"out": str(out), "report": report}


def markdown(stored: dict[str, Any], plot_path: str) -> str:
    """A page's section, from results as `publish` stores them."""
    machine, seeds = stored["machine"], stored["first_seeds"]
    versions = ", ".join(f"{package} {version}" for package, version in stored["versions"].items())
    return "\n\n".join(
        [
            f"```sh\n{stored['command']}\n```",
            *(_markdown(Table(**table)) for table in stored["tables"]),
            f"![The plot of bench {stored['benchmark']}]({plot_path})",
            f"<sub>{machine['system']}, {machine['processor']}, cores: {machine['cores']}; "
            f"{versions}. Seeds count from {seeds['training']} in training and from "
            f"{seeds['evaluation']:,} in evaluation.</sub>",
        ]
    )


def tally(count: int, episodes: int) -> str:
    """With the 95% interval."""
    low, high = wilson_interval(count, episodes)
    return f"{count} of {episodes} ({low:.0%} to {high:.0%})"


def successes(results: dict[str, Any]) -> str:
    """The tally of an evaluation."""
    return tally(round(results["success_rate"] * results["episodes"]), results["episodes"])


def bars(samples: Mapping[str, Sequence[float]], label: str, is_log: bool = False) -> Figure:
    """A bar for each name at its middle value, with whiskers to its least and greatest."""
    figure = Figure((8, 0.9 + 0.26 * len(samples)), layout="constrained")
    axes = figure.subplots()
    for row, values in enumerate(map(sorted, samples.values())):
        axes.barh(row, values[len(values) // 2], color="C0", log=is_log)
        axes.plot([values[0], values[-1]], [row, row], "k|-")
    axes.set_yticks(range(len(samples)), list(samples))
    axes.set(xlabel=label, ylim=(len(samples) - 0.4, -0.6))
    return figure


def _markdown(table: Table) -> str:
    columns = list(dict.fromkeys(key for row in table.rows for key in row))
    lines = [[column.replace("_", " ") for column in columns], ["---"] * len(columns)]
    lines += [[_cell(row.get(column)) for column in columns] for row in table.rows]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"### {table.title}\n\n{grid}\n\n{table.notes}".strip()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)
