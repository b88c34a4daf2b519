"""Puts stored results into a page: `python -m sim2real_benchmarks.common.manual PAGE`.

What lies between `<!-- bench NAME -->` and `<!-- end -->` comes from `results/NAME.json`, which is
beside the page.
"""

import json
import re
import sys
from pathlib import Path

from .report import markdown

_SECTION = re.compile(r"<!-- bench (\S+) -->.*?<!-- end -->", re.DOTALL)


def filled(page: Path) -> str:
    def section(match: re.Match[str]) -> str:
        stored = json.loads((page.parent / "results" / f"{match[1]}.json").read_bytes())
        tables = markdown(stored, f"results/{match[1]}.png")
        return f"<!-- bench {match[1]} -->\n{tables}\n<!-- end -->"

    return _SECTION.sub(section, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(filled(Path(sys.argv[1])), encoding="utf-8")
