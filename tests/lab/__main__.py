"""The lab's command line, which the Makefile and Molecule use."""

from __future__ import annotations

import argparse
import signal
import subprocess
import sys

from . import demo, engine, image, scenario, tools
from .shell import AS_ROOT, CACHE, LabError, run


def with_engine(command: list[str]) -> int:
    with engine.running():
        # Fetched here, so that commands which run side by side do not both try.
        image.host_image()
        tools.kubernetes_programs()
        return subprocess.run(command, check=False).returncode


def clean() -> None:
    if engine.answers():
        engine.remove_labelled(engine.LABEL)
        if images := engine.docker("images", "--quiet", "--filter", f"label={engine.LABEL}").split():
            engine.docker("rmi", *images)
    run(*AS_ROOT, "rm", "-rf", "--one-file-system", CACHE)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m lab")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="run the main job")
    commands.add_parser("create", help="boot the hosts of the Molecule scenario that calls this")
    commands.add_parser("destroy", help="remove them")
    commands.add_parser("clean", help="remove the lab's images and downloads")
    commands.add_parser("run", help="run a command that needs a Docker engine").add_argument(
        "argv", nargs=argparse.REMAINDER
    )
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_args: sys.exit(143))  # Unwinds, so that the hosts are removed.
    if arguments.command == "run":
        return with_engine(arguments.argv)
    {"demo": demo.main, "create": scenario.create, "destroy": scenario.destroy, "clean": clean}[arguments.command]()
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"lab: {error}")
