"""A rollout's length over the best possible, with uneven boots and jobs. The three runs go side by side."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor, wait

from lab.controller import Controller

from .common import RUNS, apt_seconds, boot_seconds, median, set_up_hosts, timed

LIMIT = 2
# Seconds that each host takes to boot, and at which its job ends. Real servers take ten minutes to boot.
HOSTS = [(120, 0), (300, 0), (150, 100), (180, 260)]


def measure(lab):
    with set_up_hosts(lab, RUNS * len(HOSTS), "570") as hosts, ThreadPoolExecutor(RUNS) as pool:
        runs = []
        for at in range(0, len(hosts), len(HOSTS)):
            runs.append(pool.submit(roll_out, lab, hosts[at : at + len(HOSTS)]))
            wait_until_down(hosts[at], runs[-1])
        results = [each.result() for each in runs]
    return {
        "rollout_vs_ideal": median(length / best for length, best in results),
        "rollout_s": median(length for length, _best in results),
        "rollout_ideal_s": median(best for _length, best in results),
    }


def wait_until_down(canary, run):
    """Until then a run needs all of a small machine, and the next would be timed for its work too."""
    while not wait([run], timeout=3).done and canary.succeeds("systemctl is-active multi-user.target"):
        pass


def roll_out(lab, hosts):
    for host, (boot, job) in zip(hosts, HOSTS, strict=True):
        host.set_faults(slow_boot=str(boot))
        if job:
            host.start_job()
    for host, (_boot, job) in zip(hosts, HOSTS, strict=True):
        if job:
            threading.Timer(job, host.stop_job).start()
    variables = {"nvidia_driver_version": "580", "gpu_maintenance_max_unavailable": LIMIT}
    length = timed(Controller(lab, hosts, variables), "ansible-playbook", "rollout.yml")
    assert {host.loaded_driver()[:3] for host in hosts} == {"580"}
    outages = [(boot_seconds(host) + apt_seconds(host), job) for host, (_boot, job) in zip(hosts, HOSTS, strict=True)]
    return length, min(map(length_of, itertools.permutations(outages)))


def length_of(order):
    """A planner that knows the future and costs nothing: a canary, then each maintenance as soon as it can start."""
    (outage, job), *rest = order
    slots = [job + outage] * LIMIT
    for outage, job in rest:
        slots.sort()
        slots[0] = max(slots[0], job) + outage
    return max(slots)
