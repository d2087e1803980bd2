"""What a run costs while 200 busy hosts without a cluster wait, under ansible-runner, and how soon it takes one."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from lab.controller import Running
from lab.shell import CHECKOUT

from . import replayed

HOSTS, SECONDS = 200, 600


def measure(lab):
    hosts, environment = replayed.inventory(lab, HOSTS, replayed.record(lab))
    state, job = Path(environment["REPLAY_STATE"]), lab.folder / "job"
    job.mkdir()
    command = ["ansible-runner", "run", job, f"--project-dir={CHECKOUT}", f"--inventory={hosts}", "--ident=job"]
    environment["ANSIBLE_STDOUT_CALLBACK"] = "baremetal.gpu.brief"

    def counts():
        return len(os.listdir(job / "artifacts/job/job_events")), run.output.count("\n")

    with started(lab, [*command, "--playbook=reboot.yml"], environment) as run:
        run.wait_for(f"{HOSTS} held up", 900)
        time.sleep(10)
        before = counts()
        time.sleep(SECONDS)
        events, lines = (round((now - then) * 3600 / SECONDS) for now, then in zip(counts(), before, strict=True))
        (state / f"gpu-{HOSTS // 2}.idle").touch()
        taken = until_taken(run, state)
    return {
        "waiting_events_per_hour": events,
        "waiting_lines_per_hour": lines,
        "events_before_waiting": before[0],
        "lines_before_waiting": before[1],
        "taken_after_job_s": taken,
    }


def until_taken(run, state):
    began = time.monotonic()
    run.wait_until("a host to be taken", (state / "taken").exists, 3600)
    return round(time.monotonic() - began)


@contextmanager
def started(lab, command, environment):
    log = lab.folder / "replayed.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            [Path(sys.executable).with_name(command[0]), *command[1:]],
            cwd=CHECKOUT,
            env=os.environ | environment | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    with Running(process, log) as run:
        yield run
