"""A lab machine's first process: makes the container look like a server, then becomes systemd."""

from __future__ import annotations

import os
import subprocess
import time
import uuid
from pathlib import Path

from . import cures, firmware, kernel
from .machine import Machine

COUNTER = Path("/var/lib/lab/boots")
POWER_LOST, COLD_STARTS = Path("/var/lib/lab/power-lost"), Path("/var/lib/lab/cold-starts")
# kubelet insists on these values. Files over them keep it away from the machine's own settings.
KUBELET_SYSCTLS = {"vm/overcommit_memory": 1, "vm/panic_on_oom": 0, "kernel/panic": 10, "kernel/panic_on_oops": 1}
CGROUP_V1_ARGUMENTS = ["SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1", "systemd.unified_cgroup_hierarchy=0"]


def mount(*arguments: str | Path) -> None:
    subprocess.run(["mount", *arguments], check=True)


def cover(path: str, value: object) -> None:
    if os.path.exists(path):
        source = Path("/run/lab/covers", path.replace("/", "_"))
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(f"{value}\n")
        mount("--bind", source, path)


def count_boot() -> None:
    COUNTER.parent.mkdir(exist_ok=True)
    draft = COUNTER.with_suffix(".new")  # The power may be cut at any moment.
    draft.write_text(f"{int(COUNTER.read_text()) + 1 if COUNTER.exists() else 1}\n")
    draft.replace(COUNTER)


def note_cold_start() -> None:
    if POWER_LOST.exists():
        cures.COLD_START.touch()
        with COLD_STARTS.open("a") as counted:
            counted.write("cold\n")
        POWER_LOST.unlink()


def serial(machine_id: str) -> str:
    return f"LAB{machine_id[:8].upper()}"


def show_dmi() -> None:
    """The machine may have no DMI class, and sysfs takes no new folder, so /sys/class is rebuilt around one."""
    classes, machine_id = Path("/run/lab/class"), Path("/etc/machine-id").read_text().strip()
    (classes / "dmi/id").mkdir(parents=True)
    (classes / "dmi/id/product_uuid").write_text(f"{uuid.UUID(machine_id)}\n")
    (classes / "dmi/id/product_serial").write_text(f"{serial(machine_id)}\n")
    table = classes.with_suffix(".fstab")
    names = [each.name for each in Path("/sys/class").iterdir() if each.name != "dmi"]
    table.write_text("".join(f"/sys/class/{name} {classes}/{name} none bind,X-mount.mkdir\n" for name in names))
    mount("--all", "--fstab", table)
    mount("--rbind", classes, "/sys/class")


def main() -> None:
    count_boot()
    for line in Path("/proc/mounts").read_text().splitlines():
        target = line.split()[1]
        if target.startswith("/sys/fs/cgroup"):
            mount("-o", "remount,bind,rw", target)
    mount("--bind", "/proc/sys/net", "/proc/sys/net")
    mount("-o", "remount,bind,rw", "/proc/sys/net")
    for name, value in KUBELET_SYSCTLS.items():
        cover(f"/proc/sys/{name}", value)
    cover("/proc/sys/kernel/random/boot_id", uuid.uuid4())
    show_dmi()
    note_cold_start()
    Path("/dev/kmsg").unlink(missing_ok=True)
    Path("/dev/kmsg").symlink_to("/dev/console")
    cover("/proc/keys", firmware.BUILT_IN_KEYS)
    firmware.STATE.mkdir()
    mount("--bind", firmware.STATE, "/sys/firmware")
    firmware.show(Machine.load())
    kernel.provide_module_tree()
    time.sleep(Machine.load().boot_delay)
    kernel.power_on(Machine.load())
    mount("--make-rshared", "/")

    arguments = [] if Path("/sys/fs/cgroup/cgroup.controllers").exists() else CGROUP_V1_ARGUMENTS
    environment = {"container": "docker", "SYSTEMD_PROC_CMDLINE": " ".join(arguments)}
    environment |= {"SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE": "1"} if arguments else {}
    os.execve("/usr/lib/systemd/systemd", ["/usr/lib/systemd/systemd", *arguments], environment)


if __name__ == "__main__":
    main()
