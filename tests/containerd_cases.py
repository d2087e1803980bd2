"""Settings on which containerd starts but CRI does not load, and near misses on which it does."""

from __future__ import annotations

from typing import NamedTuple

RUNC = '[RUNTIME.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
MIRROR = '[IMAGES.registry.mirrors."r.example.com"]\nendpoint = ["https://m.example.com"]\n'
CERTS = '[IMAGES.registry]\nconfig_path = "/etc/containerd/certs.d"\n'
ALL_DEVICES = "privileged_without_host_devices_all_devices_allowed = true\n"


class Case(NamedTuple):
    text: str
    named: str
    """What a refusal must name, or "" if CRI loads."""
    releases: tuple[str, ...] = ("1.", "2.")


CASES = {
    "plain": Case(RUNC, ""),
    "default undefined": Case(f'[RUNTIME.containerd]\ndefault_runtime_name = "crun"\n{RUNC}', "crun"),
    "default in capitals": Case(f'[RUNTIME.containerd]\ndefault_runtime_name = "RUNC"\n{RUNC}', "RUNC"),
    "spec absent": Case(f'{RUNC}base_runtime_spec = "/absent.json"\n', "absent.json"),
    "spec key in capitals": Case(f'{RUNC}BASE_RUNTIME_SPEC = "/absent.json"\n', "absent.json"),
    "spec not JSON": Case(f'{RUNC}base_runtime_spec = "/etc/passwd"\n', "not JSON"),
    "mirrors": Case(MIRROR, "", ("1.", "2.3")),
    "mirrors and certs": Case(CERTS + MIRROR, "mirrors"),
    "passwords and certs": Case(f'{CERTS}[IMAGES.registry.configs."r.example.com".auth]\nusername = "u"\n', ""),
    "tls and certs": Case(f'{CERTS}[IMAGES.registry.configs."r.example.com".tls]\nca_file = "/c"\n', "tls", ("1.",)),
    "old cgroup key": Case("[RUNTIME]\nsystemd_cgroup = true\n", "systemd_cgroup", ("1.",)),
    "old cgroup key ignored": Case("[RUNTIME]\nsystemd_cgroup = true\n", "", ("2.",)),
    "no_pivot": Case("[RUNTIME.containerd]\nno_pivot = true\n", "no_pivot", ("1.",)),
    "runtime_root": Case(f'{RUNC}runtime_root = "/run/x"\n', "runtime_root", ("1.",)),
    "all devices": Case(RUNC + ALL_DEVICES, "all_devices_allowed", ("1.7", "2.")),
    "all devices allowed": Case(f"{RUNC}{ALL_DEVICES}privileged_without_host_devices = true\n", ""),
    "io_type": Case(f'{RUNC}io_type = "pipe"\n', "io_type", ("2.",)),
    "duration": Case('[IMAGES]\nimage_pull_progress_timeout = "5 min"\n', "progress_timeout", ("1.7", "2.")),
    "good duration": Case('[IMAGES]\nimage_pull_progress_timeout = "1h2.5m"\n', ""),
    "snapshotter of 1.x": Case('[IMAGES.containerd]\nsnapshotter = "overlay"\n', "snapshotter", ("1.",)),
    "snapshotter": Case('[IMAGES]\nsnapshotter = "overlay"\n', "snapshotter", ("2.",)),
    "two CNI keys": Case('[RUNTIME.cni]\nbin_dir = "/a"\nbin_dirs = ["/b"]\n', "bin_dir", ("2.1", "2.2", "2.3")),
}


def config(text: str, version: int) -> str:
    """Return a file of this config version, with the plugins' names in place of RUNTIME and IMAGES."""
    for word, name in (("RUNTIME", "runtime"), ("IMAGES", "images")):
        plugin = "io.containerd.grpc.v1.cri" if version == 2 else f"io.containerd.cri.v1.{name}"
        text = text.replace(f"[{word}", f'[plugins."{plugin}"')
    return f"version = {version}\n{text}"


def for_release(release: str) -> dict[str, Case]:
    version = 2 if release.startswith("1.") else 3
    return {
        name: case._replace(text=config(case.text, version))
        for name, case in CASES.items()
        if release.startswith(case.releases)
    }
