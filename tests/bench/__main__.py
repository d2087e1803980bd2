"""Measures what the docs claim, into build/bench.json. Name some parts to measure only those again."""

import json
import sys

from lab import lab
from lab.shell import CHECKOUT

from . import converged, crowded, first_node, growth, health, limits, sliding, waiting, window

PARTS = {
    each.__name__.rpartition(".")[2]: each
    for each in (limits, health, converged, crowded, window, growth, waiting, first_node, sliding)
}
RESULT = CHECKOUT / "build/bench.json"

for name in sys.argv[1:] or PARTS:
    with lab.running() as running:
        figures = PARTS[name].measure(running)
    RESULT.parent.mkdir(exist_ok=True)
    earlier = json.loads(RESULT.read_text()) if RESULT.exists() else {}
    RESULT.write_text(json.dumps(earlier | figures, indent=2) + "\n")
    print(json.dumps(figures, indent=2))
