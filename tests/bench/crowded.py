"""How long an idle host's reboot takes among 20 busy ones with 5 forks, and alone."""

from lab.controller import Controller
from lab.watching import rebooting

from .common import RUNS, median, set_up_hosts, timed

BUSY = 20


def measure(lab):
    with set_up_hosts(lab, BUSY + 1, "580") as hosts:
        *busy, idle = hosts  # Last, so that all the others are ahead of it in every task.
        jobs = [host.start_job() for host in busy]

        def reboot(among):
            with rebooting(hosts, **{idle.name: 1}):
                options = ("--forks=5", "--extra-vars=gpu_maintenance_wait=0")
                seconds = timed(Controller(lab, among), "ansible-playbook", "reboot.yml", *options)
            timed(Controller(lab, among), "ansible-playbook", "control.yml", "--extra-vars=baremetal_gpu_action=cancel")
            return seconds

        alone, crowded = zip(*((reboot([idle]), reboot(hosts)) for _run in range(RUNS)), strict=True)
        assert all(host.succeeds(f"kill -0 {job}") for host, job in zip(busy, jobs, strict=True))
    return {"reboot_alone_s": median(alone), "reboot_among_20_busy_s": median(crowded)}
