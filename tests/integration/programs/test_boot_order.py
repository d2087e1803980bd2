"""The drop-ins' ordering, judged by the real systemd."""

import os
import shutil
import subprocess

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import files, systemd
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.outcome import Outcome
from ansible_collections.baremetal.gpu.plugins.module_utils.driver import daemons
from ansible_collections.baremetal.gpu.plugins.module_utils.host import boot_order
from ansible_collections.baremetal.gpu.plugins.module_utils.host.workload import Workload
from ansible_collections.baremetal.gpu.plugins.module_utils.toolkit import refresh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lab.guest.packages import toolkit, units

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")

SYSTEMDS_OWN = "/lib/systemd/system"
PERSISTENCED, FABRIC, IMEX, REFRESH = OURS = [
    f"nvidia-{name}.service" for name in ("persistenced", "fabricmanager", "imex", "cdi-refresh")
]
KUBELET, SLURMD = "kubelet.service", "slurmd.service"
PLAIN = "[Service]\nExecStart=/bin/true\n"
LATE = "[Unit]\nAfter=multi-user.target\n"
# What release 0.1.0 wrote.
RELEASED = {
    FABRIC: f"[Unit]\nAfter=systemd-modules-load.service {PERSISTENCED}\nBefore={REFRESH} {KUBELET}\n",
    REFRESH: f"[Unit]\nAfter=systemd-modules-load.service {PERSISTENCED} {FABRIC}\nBefore={KUBELET} {SLURMD}\n\n"
    "[Service]\nTimeoutStartSec=120\n"
    "ExecStartPost=-/usr/bin/nvidia-ctk system create-dev-char-symlinks --create-all\n",
}


class Units:
    def __init__(self, root):
        self.local, self.packaged, self.reloads = root / "etc", root / "lib", []
        self.folders = [str(self.local), str(self.packaged), SYSTEMDS_OWN]
        self.install(
            {
                PERSISTENCED: units.PERSISTENCED,
                FABRIC: units.fabric_manager("580.173.02-1"),
                IMEX: units.IMEX,
                REFRESH: toolkit.cdi_refresh_unit("1.20.0-1"),
                KUBELET: PLAIN,
                SLURMD: PLAIN,
            }
        )

    def install(self, texts):
        for name, text in texts.items():
            files.replace(self.packaged / name, text)
            if name.endswith(".service") and not systemd.starts_at_boot(name):
                files.make_folder(systemd.WANTED_AT_BOOT)
                (systemd.WANTED_AT_BOOT / name).symlink_to(self.packaged / name)

    def as_released(self):
        files.replace_all({systemd.drop_in(unit): files.MANAGED + text for unit, text in RELEASED.items()})

    def configure(self, *services, jobs=()):
        outcome = Outcome()
        for service in services or (*daemons.every_one(), refresh.service()):
            service.configure(Workload(list(jobs)), outcome, apply=True)
        return outcome

    def has_cycle(self):
        environment = {**os.environ, "SYSTEMD_UNIT_PATH": ":".join(self.folders)}
        argv = ["systemd-analyze", "verify", "--man=no", "default.target"]
        return "ordering cycle" in subprocess.run(argv, env=environment, capture_output=True, text=True).stderr


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(systemd, "UNITS", tmp_path / "etc")
    monkeypatch.setattr(systemd, "WANTED_AT_BOOT", tmp_path / "etc/multi-user.target.wants")
    found = Units(tmp_path)
    monkeypatch.setattr(systemd, "FOLDERS", found.folders)
    monkeypatch.setattr(systemd, "reload", lambda: found.reloads.append(1))
    return found


AWKWARD = {
    "toolkit 1.19.0": {REFRESH: toolkit.cdi_refresh_unit("1.19.0-1")},
    "Fabric Manager 550.90.07": {FABRIC: units.fabric_manager("550.90.07-1")},
    "late IMEX": {IMEX: LATE + units.IMEX},
    "late persistenced": {PERSISTENCED: LATE + units.PERSISTENCED},
    "a site's drop-in": {f"{FABRIC}.d/site.conf": "[Unit]\nAfter=network.target \\\n  default.target\n"},
    "after a late unit": {"last.service": LATE + PLAIN, f"{REFRESH}.d/site.conf": "[Unit]\nAfter=last.service\n"},
    "a late unit before it": {"last.service": f"{LATE}Before={FABRIC}\n{PLAIN}"},
    "after a target with a late unit": {
        "last.service": LATE + PLAIN,
        "site.target": "[Unit]\nWants=last.service\n",
        f"{FABRIC}.d/site.conf": "[Unit]\nWants=site.target\nAfter=site.target\n",
    },
    "after the kubelet": {f"{REFRESH}.d/site.conf": f"[Unit]\nAfter={KUBELET}\n"},
    "persistenced after Fabric Manager": {f"{PERSISTENCED}.d/site.conf": f"[Unit]\nAfter={FABRIC}\n"},
}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_package_change_is_followed_by_an_order_without_a_cycle(host, name):
    host.configure()
    host.install(AWKWARD[name])
    assert host.has_cycle()
    boot_order.mend()
    assert not host.has_cycle()
    assert (boot_order.repairs(), host.configure().changes) == ({}, [])


def test_sound_units_keep_the_whole_order_and_the_released_text(host):
    host.as_released()
    assert boot_order.repairs() == {}
    host.configure()
    assert not host.has_cycle()
    assert files.read(systemd.drop_in(FABRIC)) == files.MANAGED + RELEASED[FABRIC]
    assert RELEASED[REFRESH].partition("[Service]")[0] in files.read(systemd.drop_in(REFRESH))


def test_the_order_returns_with_a_sound_package(host):
    host.install(AWKWARD["toolkit 1.19.0"])
    host.configure()
    assert KUBELET not in files.read(systemd.drop_in(REFRESH))
    assert KUBELET in files.read(systemd.drop_in(FABRIC))
    host.install({REFRESH: toolkit.cdi_refresh_unit("1.19.1-1")})
    host.configure()
    assert KUBELET in files.read(systemd.drop_in(REFRESH))


@pytest.mark.parametrize("name", ["toolkit 1.19.0", "Fabric Manager 550.90.07"])
def test_a_busy_host_of_the_earlier_release_is_mended_without_a_reload(host, name):
    host.install(AWKWARD[name])
    host.as_released()
    assert host.has_cycle()
    outcome = host.configure(daemons.FABRIC_MANAGER, refresh.service(), jobs=["train"])
    assert (host.has_cycle(), host.reloads, outcome.findings) == (False, [], [])


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations([*OURS, KUBELET, SLURMD]), st.integers(3, 6), st.lists(st.booleans(), min_size=6, max_size=6))
def test_any_order_of_the_sites_own_stays_free_of_cycles(host, sequence, first_late, chained):
    for at, unit in enumerate(sequence):
        after = ["multi-user.target"] * (at >= first_late) + sequence[at - 1 : at] * chained[at]
        host.install({f"{unit}.d/site.conf": f"[Unit]\nAfter={' '.join(after)}\n"})
    host.configure()
    assert not host.has_cycle()


@pytest.mark.parametrize(("user", "expected"), [("root", " --user root"), ("deleted-by-a-purge", "")])
def test_persistenced_is_not_given_a_user_that_is_gone(host, user, expected):
    host.install({PERSISTENCED: units.PERSISTENCED.replace("--user nvidia-persistenced", f"--user {user}")})
    assert f"nvidia-persistenced{expected} --persistence-mode" in daemons.persistenced().drop_in
