"""The golden files, one folder for each release, and how they are compared with today's data."""

import json
from pathlib import Path

FOLDER = Path(__file__).with_name("golden")
RELEASES = sorted(each.name for each in FOLDER.iterdir() if each.is_dir())


def read(release, name):
    return json.loads((FOLDER / release / f"{name}.json").read_text(encoding="utf-8"))


def lost(old, new, path=""):
    """List each key or value of `old` that `new` does not have. Added keys are no loss."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if (type(old), old) == (type(new), new) else [f"{path} was {old!r} and is {new!r}"]
    gone = [f"{path}/{key} is gone" for key in old if key not in new]
    return gone + [each for key in old if key in new for each in lost(old[key], new[key], f"{path}/{key}")]
