"""Measures what the docs claim, and writes build/bench.json."""

import json

from lab import lab
from lab.shell import CHECKOUT

from . import health

with lab.running() as running:
    figures = health.measure(running)
text = json.dumps(figures, indent=2)
(CHECKOUT / "build").mkdir(exist_ok=True)
(CHECKOUT / "build/bench.json").write_text(text + "\n")
print(text)
