"""Write a release's golden files. golden/README.md says how to run it."""

import json
import sys
import tempfile
from pathlib import Path

from contract import formats, goldens, histories, names, records


def write(path, table):
    """One entry to a line."""
    lines = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in table.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main(release):
    folder = goldens.FOLDER / release
    folder.mkdir(exist_ok=True)
    write(folder / "names.json", names.public())
    write(folder / "record-schema.json", {name: records.schema(cls) for name, cls in records.SECTIONS.items()})
    with tempfile.TemporaryDirectory() as scratch:
        write(folder / "formats.json", formats.written(Path(scratch)))
    for name, history in histories.HISTORIES.items():
        write(folder / f"{name}.json", histories.packed(*histories.play(history)))
    print(f"Captured {names.ROOT} in {folder}.")


if __name__ == "__main__":
    main(sys.argv[1])
