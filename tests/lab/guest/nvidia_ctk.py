"""Stand-in for nvidia-ctk: `cdi generate`, `config`, and the two `system create-` commands."""

from __future__ import annotations

import argparse
import os
import stat
import sys
from pathlib import Path

import yaml

from . import cdi, kernel, runtime_config


def generate(output: str | None) -> None:
    older = "no-additional-gids-for-device-nodes" in os.environ.get("NVIDIA_CTK_CDI_GENERATE_FEATURE_FLAGS", "")
    text = yaml.safe_dump(cdi.spec("nvidia.com/gpu") | ({"cdiVersion": "0.5.0"} if older else {}))
    if output:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        Path(output).write_text(text)
    else:
        print(text)


def link_devices() -> None:
    Path("/dev/char").mkdir(exist_ok=True)
    for node in Path("/dev").glob("nvidia*"):
        number = node.stat().st_rdev
        link = Path(f"/dev/char/{os.major(number)}:{os.minor(number)}")
        if not link.is_symlink():
            link.symlink_to(node)


def create_control_nodes() -> None:
    if not kernel.loaded_version():
        sys.exit("failed to create NVIDIA control device nodes: failed to determine major: invalid device node")
    for path, numbers in {
        "/dev/nvidiactl": (kernel.NVIDIA_MAJOR, 255),
        "/dev/nvidia-uvm": (kernel.UVM_MAJOR, 0),
    }.items():
        if not os.path.exists(path):
            os.mknod(path, stat.S_IFCHR, os.makedev(*numbers))
            os.chmod(path, 0o666)


def main() -> None:
    parser = argparse.ArgumentParser(prog="nvidia-ctk")
    parser.add_argument("command", nargs="+")
    parser.add_argument("--config-file")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--output", default=os.environ.get("NVIDIA_CTK_CDI_OUTPUT_FILE_PATH"))
    parser.add_argument("--create-all", action="store_true")
    parser.add_argument("--control-devices", action="store_true")
    parser.add_argument("--load-kernel-modules", action="store_true")
    arguments = parser.parse_args()
    if arguments.command == ["cdi", "generate"]:
        generate(arguments.output)
    elif arguments.command == ["config"]:
        print(runtime_config.render(arguments.set))
    elif arguments.command == ["system", "create-dev-char-symlinks"]:
        link_devices()
    elif arguments.command == ["system", "create-device-nodes"] and arguments.control_devices:
        create_control_nodes()
    else:
        parser.error("the lab does not simulate this command")


if __name__ == "__main__":
    main()
