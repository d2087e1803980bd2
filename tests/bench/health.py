"""The health module's own time and memory, on a set-up host with 8 GPUs and a kernel log of 100 MB."""

import json
import statistics

from lab.controller import Controller
from lab.engine import docker
from lab.guest import kernel
from lab.shell import CHECKOUT

RUNS = 5
LOGS = {
    "": "IPv6: eth0: IPv6 duplicate address fe80::1 used by 02:00:00:00:00:01 detected, and then some more words",
    "_xid_storm": "NVRM: Xid (PCI:0000:1a:00): 13, pid=4242, name=python3, Graphics SM Warp Exception on (GPC 0)",
}
# Imports are timed too. nvidia-smi's own time is taken out.
PROBE = """
import json, resource, time
start = time.perf_counter()
from module_utils.health import assess, request, smi
from module_utils.host import observation
real, outside = smi.call, []
def timed(*arguments):
    began = time.perf_counter()
    calls = real(*arguments)
    outside.append(time.perf_counter() - began)
    return calls
smi.call = timed
health = assess.assess(observation.observe(), request.Request())
assert len(health.gpus) == 8 and health.healthy
own = time.perf_counter() - start - sum(outside)
print(json.dumps([own, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))
"""


def measure(lab):
    host = lab.add_host("bench", "h100x8", nouveau=False)
    assert Controller(lab, [host]).run("ansible-playbook", "site.yml").returncode == 0
    docker("cp", CHECKOUT / "plugins/module_utils", f"{host.container}:/root/")
    host.write({"/root/probe.py": PROBE})
    host.sh("find /root -name __pycache__ | xargs rm -rf")  # Ansible compiles a module afresh for each call.
    figures = {}
    for suffix, line in LOGS.items():
        host.sh(f"yes '[  100.000000] {line}' | head -c 100000000 >{kernel.LOG}")
        seconds, memory = zip(*(json.loads(host.sh("python3 -B /root/probe.py")) for _run in range(RUNS)), strict=True)
        figures[f"health_own{suffix}_s"] = round(statistics.median(seconds), 3)
        figures[f"health_peak{suffix}_mib"] = round(statistics.median(memory), 1)
    lab.remove_host(host)
    return figures
