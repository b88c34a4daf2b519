"""A benchmark's tables, as JSON and as Markdown."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from sim2real_envs.engine.threads import usable_cores
from sim2real_envs.files import atomically


class Table(NamedTuple):
    title: str
    rows: list[dict[str, Any]]
    notes: str = ""


def publish(name: str, tables: list[Table], out: Path) -> dict[str, Any]:
    """Write `NAME.json` and `NAME.md`, and return the results with the Markdown as `report`."""
    machine = {
        "platform": platform.platform(),
        "cores": usable_cores(),
        "python": platform.python_version(),
        **{
            package: version(package)
            for package in ("sim2real-envs", "numba", "gymnasium", "onnxruntime")
        },
    }
    results = {
        "benchmark": name,
        "machine": machine,
        "tables": [table._asdict() for table in tables],
    }
    report = "\n\n".join(map(_markdown, tables))
    for suffix, text in ((".md", report), (".json", json.dumps(results, indent=1))):
        with atomically(out / f"{name}{suffix}") as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")
    return results | {"out": str(out), "report": report}


def successes(results: dict[str, Any]) -> str:
    """Of an evaluation, with the 95% interval."""
    (low, high), count = results["success_interval"], results["episodes"]
    return f"{round(results['success_rate'] * count)} of {count} ({low:.0%} to {high:.0%})"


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
