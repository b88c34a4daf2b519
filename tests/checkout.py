"""Where the tests find the project's own files."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
GATES = EXAMPLES / "gates.py"
