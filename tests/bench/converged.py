"""An unchanged site.yml on 16 hosts without a cluster, against `ansible -m ping`."""

from lab.controller import Controller

from .common import RUNS, median, set_up_hosts, timed

HOSTS = 16


def measure(lab):
    with set_up_hosts(lab, HOSTS, "580") as hosts:
        ansible = Controller(lab, hosts, {"nvidia_driver_version": "580"})
        timed(ansible, "ansible-playbook", "site.yml")
        pairs, calls = [], []
        for _run in range(RUNS):
            ping = timed(ansible, "ansible", "all", "--module-name=ping")
            before = [host.log_count("Invoked with") for host in hosts]
            pairs.append((timed(ansible, "ansible-playbook", "site.yml"), ping))
            calls.append(max(host.log_count("Invoked with") - count for host, count in zip(hosts, before, strict=True)))
    return {
        "converged_vs_ping": median(site / ping for site, ping in pairs),
        "converged_s": median(site for site, _ping in pairs),
        "ping_s": median(ping for _site, ping in pairs),
        "remote_calls": median(calls),
    }
