"""One lab machine: a container that runs systemd and can reboot."""

from __future__ import annotations

import io
import re
import subprocess
import tarfile
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from . import profiles
from .engine import docker
from .guest import boot, cures, kernel, smi_reset
from .guest.machine import DESCRIPTION, Curable, Gpu, Machine
from .shell import LabError, run, wait_for

GUEST = "/usr/lib/lab/guest/bin"
SYSTEMD_OPTIONS = [
    *(f"--cap-add={capability}" for capability in ("SYS_ADMIN", "SYS_BOOT", "NET_ADMIN", "SYS_PTRACE")),
    *(f"--device-cgroup-rule=c {major}:* rwm" for major in (kernel.NVIDIA_MAJOR, kernel.UVM_MAJOR)),
    "--security-opt=seccomp=unconfined",
    "--security-opt=apparmor=unconfined",
    "--cgroupns=private",
    "--tty",
    "--restart=always",  # What turns `systemctl reboot` into a reboot.
    "--tmpfs=/run:exec,dev",
    "--tmpfs=/tmp:exec",
    "--volume=/var/lib/containerd",
    "--volume=/var/lib/kubelet",
]
MODPROBE_RULES = f"install nvidia {GUEST}/run kernel load\nremove nvidia {GUEST}/run kernel unload\n"
MODPROBE_RULES += "".join(
    f"install {name} {GUEST}/run kernel {name}\nremove {name} rmdir /sys/module/{name}\n"
    for name in kernel.OTHER_MODULES
)
KERNEL_STAND_INS = {
    "/usr/lib/modprobe.d/lab.conf": MODPROBE_RULES,
    "/usr/sbin/update-initramfs": f"->{GUEST}/update-initramfs",
    "/usr/bin/lsinitramfs": f"->{GUEST}/lsinitramfs",
    "/usr/bin/mokutil": f"->{GUEST}/mokutil",
    "/usr/bin/dmesg": f"->{GUEST}/dmesg",
    "/etc/modprobe.d/site.conf": "",
}


@dataclass
class Host:
    name: str
    container: str
    address: str
    machine: Machine

    def power_on(self, container_options: Sequence[str], image: str, files: Mapping[str, str]) -> None:
        docker("create", *container_options, *SYSTEMD_OPTIONS, image, f"{GUEST}/run", "boot")
        identity = {"/etc/machine-id": f"{uuid.uuid4().hex}\n", str(DESCRIPTION): self.machine.to_json()}
        self.write({**KERNEL_STAND_INS, **identity, **files})
        docker("start", self.container)
        self.wait_until_booted()

    def wait_until_booted(self) -> None:
        seconds = 120 + self.machine.boot_delay
        wait_for(f"{self.name} to boot", lambda: self.succeeds("systemctl is-active multi-user.target"), seconds)

    def cut_power(self) -> None:
        """Stop at once, with no shutdown, and stay off: the engine does not restart what it was told to kill."""

        def is_off() -> bool:
            run("docker", "kill", self.container, check=False)  # Fails if it is off already.
            return docker("inspect", "--format={{.State.Status}}", self.container) == "exited"

        wait_for(f"{self.name} to lose power", is_off)
        self.write({str(boot.POWER_LOST): ""})

    def shut_down(self) -> None:
        """Stop cleanly, as after the power button, and stay off."""
        docker("update", "--restart=no", self.container)
        if self.succeeds("systemctl poweroff --no-block"):
            wait_for(f"{self.name} to shut down", lambda: not self.is_on())
        self.cut_power()
        docker("update", "--restart=always", self.container)

    def switch_on(self) -> None:
        docker("start", self.container)

    def restore_power(self) -> None:
        self.switch_on()
        self.wait_until_booted()

    def is_on(self) -> bool:
        return docker("inspect", "--format={{.State.Status}}", self.container) != "exited"

    def cold_starts(self) -> int:
        """Count the boots that followed a loss of power."""
        return len((copy_from(self.container, str(boot.COLD_STARTS)) or "").split())

    @property
    def uuid(self) -> str:
        """As DMI has it, like the serial."""
        return str(uuid.UUID(self._machine_id()))

    @property
    def serial(self) -> str:
        return boot.serial(self._machine_id())

    def _machine_id(self) -> str:
        return (copy_from(self.container, "/etc/machine-id") or "").strip()

    def boots(self) -> int:
        """Count the boots that have begun, the first included. The host may be off."""
        return int(wait_for(f"{self.name}'s boot count", lambda: copy_from(self.container, str(boot.COUNTER))))

    def sh(self, script: str) -> str:
        return docker("exec", self.container, "sh", "-ec", script)

    def succeeds(self, script: str) -> bool:
        return run("docker", "exec", self.container, "sh", "-ec", script, check=False).returncode == 0

    def write(self, files: Mapping[str, str]) -> None:
        copy_into(self.container, files)

    def boot_id(self) -> str:
        return self.sh("cat /proc/sys/kernel/random/boot_id")

    def reboot(self) -> None:
        before = self.boot_id()
        self.succeeds("systemctl reboot")
        wait_for(f"{self.name} to restart", lambda: self.succeeds(f"! grep {before} /proc/sys/kernel/random/boot_id"))
        self.wait_until_booted()

    def regroup_containers(self) -> None:
        """On cgroup v1 a boot's first container can land above its `devices` cgroup. Move it there.

        runc would list no process in it, and containerd would take its pod for a leak at its next restart.
        """
        self.sh(
            "for listed in /sys/fs/cgroup/devices/kubepods.slice/*/*.slice/cgroup.procs; do "
            "for pid in $(cat $listed 2>/dev/null); do "
            "echo $pid >/sys/fs/cgroup/devices$(sed -n 's/.*:name=systemd://p' /proc/$pid/cgroup)/cgroup.procs; "
            "done; done"
        )

    def snapshot(self) -> str:
        """Describe all that a run could change, for comparing before and after."""
        places = "/etc /boot /var/lib/dpkg/status /var/lib/apt /var/lib/baremetal-gpu /var/cache/baremetal-gpu"
        files = self.sh(f"find {places} -type f,l -printf '%p %s %T@\\n' 2>/dev/null | sort")
        return f"{self.boot_id()}\n{self.sh('systemctl show --property=MainPID containerd')}\n{files}"

    def packages(self, pattern: str = "nvidia|nvlsm") -> dict[str, str]:
        """Return the installed packages whose names match, from dpkg and rpm alike."""
        debs = "dpkg-query -W -f '${db:Status-Status} ${Package} ${Version}\\n' | sed -n 's/^installed //p'"
        rpms = "! test -d /etc/yum.repos.d || rpm -qa --qf '%{name} %{version}-%{release}\\n'"
        listed = dict(line.split() for line in self.sh(f"{debs}; {rpms}").splitlines())
        return {name: version for name, version in listed.items() if re.search(pattern, name)}

    def loaded_driver(self) -> str:
        return self.sh("cat /sys/module/nvidia/version 2>/dev/null || true")

    def log_count(self, pattern: str) -> int:
        """Count the journal's lines that match, such as systemd's reloads or Ansible's module calls."""
        return int(self.sh(f"journalctl --sync; journalctl --boot | grep -Ec '{pattern}' || true"))

    def set_faults(self, **faults: str) -> None:
        """Switch on exactly these faults, each for one PCI address or, with "", for the whole host."""
        if unknown := faults.keys() - profiles.FAULTS.keys():
            raise LabError(f"No such fault: {', '.join(unknown)}.")
        concerns_firmware = "secure_boot" in {*faults, *self.machine.faults}
        self.machine.faults, self.machine.curable = faults, []
        self.write({str(DESCRIPTION): self.machine.to_json()})
        if concerns_firmware:
            self.succeeds(f"{GUEST}/run firmware")  # A host that is off does this when it boots.

    def break_gpu(self, address: str, cured_by: str, fault: str = "reset_required", xid: int | None = 119) -> None:
        """Add a fault and its Xid. It lasts until a `reset`, a `reboot` or a `power_cycle`, or `nothing` ends it."""
        if fault not in profiles.FAULTS or cured_by not in cures.CURES:
            raise LabError(f"No such fault or cure: {fault}, {cured_by}.")
        machine = self._machine_now()
        machine.faults[fault] = address
        machine.curable = [*(each for each in machine.curable if each.fault != fault), Curable(fault, cured_by, xid)]
        self.write({str(DESCRIPTION): machine.to_json()})
        if xid:
            self.log_to_kernel(cures.xid_line(address, xid))

    def resets(self) -> list[str]:
        """List the address of each GPU that has been reset, in all boots."""
        return (copy_from(self.container, str(smi_reset.RESETS)) or "").split()

    def replace_gpu(self, address: str, card: Gpu | None = None) -> Gpu:
        """Switch off, fit this card or a new one, and boot. Return the old card; its faults are gone."""
        self.cut_power()
        machine = self._machine_now()
        at, old = next((at, gpu) for at, gpu in enumerate(machine.gpus) if gpu.address == address)
        machine.gpus[at] = replace(card, address=address) if card else profiles.individual(old, uuid.uuid4().hex)
        machine.faults = {fault: where for fault, where in machine.faults.items() if address not in where}
        machine.curable = [each for each in machine.curable if each.fault in machine.faults]
        self.write({str(DESCRIPTION): machine.to_json()})
        self.restore_power()
        return old

    def _machine_now(self) -> Machine:
        """The host itself ends the faults that it cures."""
        self.machine = Machine.from_json(copy_from(self.container, str(DESCRIPTION)) or "")
        return self.machine

    def log_to_kernel(self, line: str) -> None:
        stamped = f"[{time.monotonic():12.6f}] {line}\n"
        docker("exec", "--interactive", self.container, "tee", "--append", kernel.LOG, stdin=stamped)

    def start_job(self, gpu: int | None = 0) -> int:
        """Start a long job, on a GPU if one is named, and return its process id."""
        hold = "" if gpu is None else f"os.open('/dev/nvidia{gpu}', os.O_PATH); "
        self.write({"/usr/local/bin/train": f"#!/usr/bin/python3\nimport os, signal; {hold}signal.pause()\n"})
        self.sh("systemd-run --unit=train --collect --service-type=exec /usr/local/bin/train; sleep 0.3")
        return int(self.sh("systemctl show --value --property=MainPID train"))

    def stop_job(self) -> None:
        self.sh("systemctl stop train")


def copy_from(container: str, path: str) -> str | None:
    done = subprocess.run(["docker", "cp", f"{container}:{path}", "-"], capture_output=True, check=False)
    if done.returncode:
        return None
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        content = archive.extractfile(archive.getmembers()[0])
        return content.read().decode() if content else None


def copy_into(container: str, files: Mapping[str, str]) -> None:
    """Write files into a container. A content that starts with "->" makes a link, and with "#!" a program."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.mode = 0o755 if content.startswith("#!") else 0o644
            if content.startswith("->"):
                entry.type, entry.linkname = tarfile.SYMTYPE, content[2:]
            else:
                entry.size = len(content.encode())
            archive.addfile(entry, io.BytesIO(content.encode()))
    subprocess.run(["docker", "cp", "-", f"{container}:/"], input=buffer.getvalue(), check=True, capture_output=True)
