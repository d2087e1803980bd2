"""What the parts of the benchmark share."""

import json
import statistics
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from lab.controller import Controller
from lab.engine import LABEL, docker

RUNS = 3


def median(values):
    return round(statistics.median(values), 2)


def timed(controller, program, *arguments):
    began = time.monotonic()
    done = controller.run(program, *arguments)
    assert done.returncode == 0, done.stdout
    return time.monotonic() - began


@contextmanager
def set_up_hosts(lab, count, version):
    """Yield hosts that have had site.yml. All but the first are copies of its disk, which is quicker."""
    first = lab.add_host("gpu-00", "t4", nouveau=False)
    timed(Controller(lab, [first], {"nvidia_driver_version": version}), "ansible-playbook", "site.yml")
    containerd = first.sh("cat /etc/containerd/config.toml") + "\n"
    bare, lab.image = lab.image, docker("commit", f"--change=LABEL {LABEL}=image", first.container)
    hosts = [first]
    try:
        hosts += [lab.add_host(f"gpu-{number:02}", "t4", nouveau=False) for number in range(1, count)]
        for host in hosts[1:]:
            host.write({"/etc/containerd/config.toml": containerd})
            host.sh("systemctl restart containerd")
        yield hosts
    finally:
        for host in hosts:
            lab.remove_host(host)
        docker("rmi", lab.image)
        lab.image = bare


def reboot_began(host):
    """The record has whole seconds, and the reboot starts one second after it."""
    return json.loads(host.sh("cat /var/lib/baremetal-gpu/record.json"))["reboot"]["started"] + 1.5


def boot_seconds(host):
    """Return how long the host's latest reboot took, from the command until systemd had started everything."""
    booted = host.sh("systemctl show --value --timestamp=unix --property=ActiveEnterTimestamp multi-user.target")
    return int(booted.removeprefix("@")) + 0.5 - reboot_began(host)


def apt_seconds(host):
    """Return how long the host's latest transaction took, by apt's own history."""
    stamps = host.sh("sed -n 's/^\\(Start\\|End\\)-Date: //p' /var/log/apt/history.log").splitlines()[-2:]
    start, end = (datetime.strptime(each, "%Y-%m-%d  %H:%M:%S").replace(tzinfo=UTC) for each in stamps)
    return (end - start).total_seconds()
