"""What Enroot needs."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.health import enroot_checks

SOUND = {
    "sys/module/nvidia_uvm/initstate": "live",
    "proc/sys/user/max_user_namespaces": "63000",
    "proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1",
    enroot_checks.PROFILES: "/usr/bin/enroot-nsenter (unconfined)\n",
}
BOTH = ("enroot", "nvidia-container-cli")


@pytest.mark.parametrize(
    ("programs", "change", "named"),
    [
        (BOTH, {}, []),
        ((), {"proc/sys/user/max_user_namespaces": "0"}, []),
        (("enroot",), {}, ["nvidia-container-cli"]),
        (BOTH, {"sys/module/nvidia_uvm/initstate": None}, ["nvidia_uvm"]),
        (BOTH, {"proc/sys/user/max_user_namespaces": "0"}, ["user.max_user_namespaces is 0"]),
        (BOTH, {"proc/sys/kernel/unprivileged_userns_clone": "0"}, ["unprivileged_userns_clone is 0"]),
        (BOTH, {enroot_checks.PROFILES: "runc (unconfined)\n"}, ["AppArmor"]),
    ],
)
def test_each_thing_that_enroot_lacks_is_named(tmp_path, monkeypatch, programs, change, named):
    monkeypatch.setattr(enroot_checks.commands, "which", lambda name: name in programs)
    for path, text in (SOUND | change).items():
        if text:
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
    found = list(enroot_checks.findings(True, str(tmp_path)))
    assert [word in each.evidence for word, each in zip(named, found, strict=True)] == [True] * len(named)
