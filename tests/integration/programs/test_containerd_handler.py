"""The handler's settings, keys in any letter case, and waiting for jobs, with all but Ansible and systemd."""

import json
import subprocess
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path

import containerd_cases
import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import files, systemd
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd import cri, daemon, inspection
from ansible_collections.baremetal.gpu.plugins.module_utils.health import stack_checks
from ansible_collections.baremetal.gpu.plugins.module_utils.host import workload
from ansible_collections.baremetal.gpu.plugins.module_utils.host.workload import Job, Workload
from ansible_collections.baremetal.gpu.plugins.modules import containerd_files
from ansible_collections.baremetal.gpu.plugins.plugin_utils.containerd import runtime, schema
from containerd_cases import RUNC
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from lab import containerd

NVIDIA = RUNC.replace("runtimes.runc", "runtimes.nvidia")
RUNC_OPTIONS, NVIDIA_OPTIONS = (f"[RUNTIME.containerd.runtimes.{name}.options]\n" for name in ("runc", "nvidia"))
BINARY = "/usr/bin/nvidia-container-runtime"
BUSY = Workload(gpu_jobs=["'train' (pid 7)"], details={"'train' (pid 7)": Job(7, ["train"])})


@dataclass
class Host:
    """A folder with a real containerd program. Its daemon is a stand-in that runs with the dump of its last start."""

    executable: str
    root: Path
    release: str
    version: int
    work: list[Workload] = field(default_factory=lambda: [Workload()])
    """What each further look at the processes finds; the last one stays."""
    running: object = None
    restarts: int = 0

    @property
    def drop_in(self):
        return self.root.parent / "conf.d/99-nvidia.toml"

    def write(self, text, path=None):
        files.replace(path or self.root, containerd_cases.config(text, self.version))

    def edit(self, old, new):
        assert old in self.root.read_text()
        self.root.write_text(self.root.read_text().replace(old, new, 1))

    def texts(self):
        return {path: path.read_text() for path in self.root.parent.rglob("*") if path.is_file()}

    def dump(self):
        command = [self.executable, "--config", self.root, "config", "dump"]
        return tomllib.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)

    def runtimes(self):
        return next(each["containerd"] for each in self.dump()["plugins"].values() if "containerd" in each)

    def handler(self, name="nvidia"):
        return self.runtimes()["runtimes"][name]

    def restart(self, _unit=""):
        disabled = any("cri" in name for name in self.dump()["disabled_plugins"])
        self.running, self.restarts = None if disabled else schema.runtimes(self.dump()), self.restarts + 1
        return True

    def call(self, _module, options):
        return json.loads(json.dumps(containerd_files.work(dict.fromkeys(("inspect", "dump")) | options, apply=True)))

    def ensure(self, apply=True, **options):
        return runtime.ensure(self, runtime.Options(self.executable, str(self.root), **options), apply)

    def converge(self, **options):
        assert self.ensure(**options)["changed"]
        assert not self.ensure(**options)["changed"]

    def remove(self, apply=True):
        return runtime.remove(self, runtime.Options(self.executable, str(self.root)), apply)

    def health(self):
        found = inspection.inspect(self.executable, str(self.root), Workload())
        return list(stack_checks.configuration(found, serves_kubelet=True))


@pytest.fixture(params=containerd.release_names())
def host(request, tmp_path, monkeypatch):
    executable = str(containerd.executable(request.param))
    release = subprocess.check_output([executable, "--version"], text=True).split()[2].lstrip("v")
    host = Host(executable, tmp_path / "config.toml", release, 2 if release < "2" else 3)
    monkeypatch.setattr(daemon, "observe", lambda: daemon.Service("active", [], "process", []))
    monkeypatch.setattr(cri, "running", lambda _socket: host.running)
    monkeypatch.setattr(systemd, "restart", host.restart)
    monkeypatch.setattr(systemd, "log", lambda _unit: ["nothing was logged"])
    monkeypatch.setattr(workload, "observe", lambda: host.work.pop(0) if host.work[1:] else host.work[0])
    return host


@pytest.fixture
def tuned(tmp_path):
    """runc as a site with RDMA has it."""
    (tmp_path / "limits.json").write_text("{}")
    return (
        f'{RUNC}base_runtime_spec = "{tmp_path}/limits.json"\npod_annotations = ["b/*", "a/*"]\n'
        f'privileged_without_host_devices = true\nsnapshotter = "native"\n{RUNC_OPTIONS}'
        'BinaryName = "/usr/sbin/runc"\nNoNewKeyring = true\nSystemdCgroup = true\n'
    )


def filled(table):
    return {key: value for key, value in schema.flatten(table) if value and value != "podsandbox"}


@pytest.mark.parametrize("version", [2, 3, 4])
def test_the_handler_is_runc_with_another_binary(host, tuned, version):
    if version > inspection.newest_config_version(host.release):
        pytest.skip("this release cannot read that version")
    host.version = version
    host.write(tuned)
    host.converge(set_as_default=True)
    assert filled(host.handler()) == filled(host.handler("runc")) | {("options", "BinaryName"): BINARY}


def test_it_follows_runc_except_where_the_user_has_spoken(host, tuned):
    host.write(f'{tuned}{NVIDIA}privileged_without_host_devices = false\ncni_conf_dir = "/etc/cni/rdma"\n')
    host.converge()
    for old, new, wanted in (
        ('"b/*", "a/*"', '"a/*", "c/*", "b/*"', ["a/*", "c/*", "b/*"]),
        ('"a/*", "c/*", "b/*"', "", []),
    ):
        host.edit(old, new)
        host.converge()
        assert host.handler()["pod_annotations"] == wanted
    assert (host.handler()["privileged_without_host_devices"], host.handler()["cni_conf_dir"]) == (
        False,
        "/etc/cni/rdma",
    )


def test_a_default_handler_of_another_name_stays_the_source(host):
    crun = RUNC.replace("runtimes.runc", "runtimes.crun")
    host.write(f'[RUNTIME.containerd]\ndefault_runtime_name = "crun"\n{crun}pod_annotations = ["crun"]\n{RUNC}')
    host.converge(set_as_default=True)
    assert host.handler()["pod_annotations"] == ["crun"]
    host.converge(set_as_default=False)
    assert host.runtimes()["default_runtime_name"] == "crun"


def test_a_default_handler_with_another_shim_is_no_source(host, tuned):
    kata = '[RUNTIME.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\nruntime_path = "/opt/kata"\n'
    host.write(f'[RUNTIME.containerd]\ndefault_runtime_name = "kata"\n{kata}{tuned}')
    host.converge()
    assert filled(host.handler()) == filled(host.handler("runc")) | {("options", "BinaryName"): BINARY}


def test_nothing_goes_with_the_drop_in_of_nvidia_ctk(host, tuned):
    host.write(f'imports = ["{host.drop_in.parent}/*.toml"]\n{tuned}')
    clone = tuned.replace("runtimes.runc", "runtimes.nvidia").replace("/usr/sbin/runc", BINARY)
    added = clone.replace("pod_", 'container_annotations = ["cdi.k8s.io/*"]\npod_').replace("es = true", "es = false")
    other = clone.replace("runtimes.nvidia", "runtimes.nvidia-cdi")
    table = "[RUNTIME]\nenable_cdi = true\nmax_container_log_line_size = 99\n"
    host.write(f"oom_score = -9\n{table}{tuned}{added}{other}", host.drop_in)
    before, original = host.dump(), host.texts()
    host.restart()
    host.converge()
    assert "baremetal.gpu" in host.drop_in.read_text()
    assert filled(host.dump() | {"imports": []}) == filled(before | {"imports": []})
    assert host.restarts == 1, "the daemon already ran with all this"
    host.remove()
    assert host.texts() == original


def test_a_relative_pattern_is_followed_only_where_the_release_follows_it(host):
    host.write('imports = ["site/*.toml"]\n')
    host.write(RUNC, host.root.parent / "site/cri.toml")
    host.converge(restart=False)
    assert host.handler()["options"]["BinaryName"] == BINARY


def test_a_private_drop_in_is_not_emptied_into_a_public_file(host):
    host.write(f'imports = ["{host.drop_in.parent}/*.toml"]\n{RUNC}')
    host.write(f'{RUNC}[IMAGES.registry.configs."r.example.com".auth]\npassword = "s3cret"\n', host.drop_in)
    host.drop_in.chmod(0o600)
    with pytest.raises(Refusal, match="everyone can read"):
        host.ensure()
    host.root.chmod(0o600)
    host.converge()
    assert "s3cret" in str(host.dump())


def test_a_host_with_the_first_releases_handler_converges_and_is_uninstalled(host, tuned):
    host.write(f'imports = ["{host.drop_in.parent}/*.toml"]\n{tuned}')
    original = host.texts()
    handler = f'{NVIDIA}{NVIDIA_OPTIONS}BinaryName = "{BINARY}"\nSystemdCgroup = true\n'
    path = host.root if host.version == 2 else host.drop_in
    host.write(f'imports = ["{host.drop_in.parent}/*.toml"]\n{tuned}{handler}' if host.version == 2 else handler, path)
    path.write_text(("" if host.version == 2 else files.MANAGED) + path.read_text())
    journal = {"original": {str(path): original.get(path)}, "written": {str(path): path.read_text()}, "undo": {}}
    Path(f"{host.root}.baremetal-gpu.json").write_text(json.dumps({"format": 1, "journal": journal}))
    host.restart()
    assert host.health() == []
    host.converge()
    assert (host.handler()["pod_annotations"], host.restarts) == (["b/*", "a/*"], 2)
    host.remove()
    assert host.texts() == original


def test_settings_written_without_a_restart_get_one_later(host, tuned):
    host.write(tuned)
    host.converge()
    host.edit("b/*", "c/*")
    assert [host.ensure(restart=each)["restarted"] for each in (False, True, True)] == [False, True, False]


@pytest.mark.parametrize("default", ["", '[RUNTIME.containerd]\ndefault_runtime_name = "nvidia"\n'])
def test_runc_is_defined_where_it_is_the_default_and_stays_after_uninstalling(host, default):
    host.write(f"{default}{NVIDIA}{NVIDIA_OPTIONS}SystemdCgroup = true\n")
    host.converge(set_as_default=False)
    assert (host.runtimes()["default_runtime_name"], host.handler("runc")["runtime_type"][-7:]) == ("runc", "runc.v2")
    assert len({host.handler(name)["options"]["SystemdCgroup"] for name in ("runc", "nvidia")}) == 1
    host.remove()
    assert host.runtimes()["default_runtime_name"] in host.runtimes()["runtimes"]


def test_files_on_which_cri_does_not_load_are_never_a_success(host):
    for name, case in containerd_cases.for_release(host.release).items():
        host.root.write_text(case.text)
        assert [case.named in each.evidence for each in host.health()] == [True] * bool(case.named), name
        if case.named:
            with pytest.raises(Refusal, match=f"containerd_config_invalid(?s:.*){case.named}"):
                host.ensure(apply=False, restart=False)


def test_a_mending_that_has_to_wait_is_no_success(host):
    host.write(f'imports = ["{host.drop_in.parent}/*.toml"]\n{RUNC}')
    files.replace(host.drop_in, "not toml")
    host.work = [BUSY]
    with pytest.raises(Refusal, match=r"containerd_config_invalid(?s:.*)train"):
        host.ensure()


def test_what_the_daemon_logged_counts_until_a_file_changes(host, monkeypatch):
    host.write(RUNC)
    log = ['msg="starting containerd"', 'msg="failed to load plugin io.containerd.grpc.v1.cri" error="no watches"']
    service = daemon.observe()
    monkeypatch.setattr(systemd, "log", lambda _unit: log)
    monkeypatch.setattr(daemon, "observe", lambda: replace(service, started=host.root.stat().st_mtime + 1))
    for options in ({"apply": False}, {"restart": False}):
        with pytest.raises(Refusal, match="no watches"):
            host.ensure(**options)
    monkeypatch.setattr(daemon, "observe", lambda: service)
    assert [(each["code"], each["severity"]) for each in host.ensure(restart=False)["findings"]] == [
        ("cri_unavailable", "warning")
    ]


def test_uninstalling_switches_cri_off_again(host):
    host.write('disabled_plugins = ["io.containerd.grpc.v1.cri"]\n')
    original = host.texts()
    assert [each.code for each in host.health()] == ["cri_disabled"]
    host.converge(enable_cri=True)
    host.remove()
    assert (host.texts(), host.running) == (original, None)


def test_options_in_lower_case(host):
    options = 'binaryName = "/usr/local/bin/runc"\nsystemdCgroup = true\n'
    host.write(f'{RUNC}{RUNC_OPTIONS}{options}{NVIDIA}{NVIDIA_OPTIONS}BinaryName = "/old"\n{options}')
    host.converge()
    found = {(name.lower(), value) for name, value in host.handler()["options"].items()}
    assert found == {("binaryname", BINARY), ("systemdcgroup", True)}


def test_a_handlers_name_is_exact(host):
    host.write(f'{RUNC}{NVIDIA.replace("nvidia", "NVIDIA")}pod_annotations = ["theirs"]\n')
    host.converge()
    assert [host.handler(name)["pod_annotations"] for name in ("nvidia", "NVIDIA")] == [[], ["theirs"]]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_keys_in_any_case_that_the_release_reads(host, data):
    def spelt(name):
        return data.draw(st.sampled_from([str, str.lower, str.upper, *([str.title] * (host.version > 2))]))(name)

    for path in host.texts():
        path.unlink()
    plugin = "io.containerd.grpc.v1.cri" if host.version == 2 else "io.containerd.cri.v1.runtime"
    table = f'{spelt("plugins")}."{plugin}".{spelt("containerd")}'
    runc = f"{table}.{spelt('runtimes')}.runc"
    host.root.write_text(f'{spelt("version")} = {host.version}\n{spelt("imports")} = ["site.toml"]\n')
    host.root.with_name("site.toml").write_text(
        f'{spelt("version")} = {host.version}\n[{table}]\n{spelt("default_runtime_name")} = "runc"\n'
        f'[{runc}]\n{spelt("runtime_type")} = "io.containerd.runc.v2"\n{spelt("pod_annotations")} = ["a"]\n'
        f"[{runc}.{spelt('options')}]\n{spelt('ShimCgroup')} = '/shims'\n"
    )
    runc_before = host.handler("runc")
    host.converge(set_as_default=True)
    assert (host.runtimes()["default_runtime_name"], host.handler("runc")) == ("nvidia", runc_before)
    assert host.handler()["pod_annotations"] == ["a"]


@pytest.mark.parametrize("busy_from", ["the start", "just before the restart"])
def test_a_restart_waits_for_gpu_jobs_that_are_not_excused(host, busy_from):
    host.write(RUNC)
    host.restart()
    before, host.work = host.texts(), [BUSY] if busy_from == "the start" else [Workload(), BUSY]
    result = host.ensure()
    (found,) = result["findings"]
    assert (result["changed"], result["restarted"], host.restarts, host.texts()) == (False, False, 1, before)
    assert (found["code"], found["severity"], "train" in found["evidence"]) == ("change_deferred", "warning", True)
    assert host.ensure(excused=["train"])["restarted"]


@pytest.mark.parametrize(("apply", "work"), [(False, [BUSY]), (True, [Workload(), BUSY])])
def test_uninstalling_waits_too(host, apply, work):
    host.write(RUNC)
    host.converge()
    before, host.work = host.texts(), list(work)
    with pytest.raises(Refusal, match=r"containerd_change_unsafe(?s:.*)train"):
        host.remove(apply)
    assert (host.restarts, host.texts()) == (1, before)


@pytest.mark.parametrize("place", ["config.toml", "site.toml"], ids=["self-import", "sibling-import"])
def test_an_operators_old_handler_behind_a_pattern_that_matches_the_root(host, place):
    imports = f'imports = ["{host.root.parent}/*.toml"]\n'
    old = (
        f'{RUNC}{RUNC_OPTIONS}SystemdCgroup = true\n{NVIDIA}{NVIDIA_OPTIONS}BinaryName = "/usr/local/nvidia/runtime"\n'
    )
    host.write(imports)
    host.write(imports + old if place == host.root.name else old, host.root.with_name(place))
    runc = filled(host.handler("runc"))
    host.converge()
    assert (host.handler()["options"]["BinaryName"], filled(host.handler("runc"))) == (BINARY, runc)


def test_cri_disabled_by_a_short_name_that_version_2_rejects(host):
    host.root.write_text('version = 2\ndisabled_plugins = ["cri"]\n')
    before = host.texts()
    with pytest.raises(Refusal, match=r"disabled.plugin"):
        host.ensure()
    assert host.texts() == before


def test_a_versionless_file_keeps_its_old_default_runtime(host):
    old = '[plugins.cri.containerd.default_runtime]\nruntime_type = "io.containerd.runtime.v1.linux"\n'
    host.root.write_text(old)
    default = host.runtimes()["default_runtime_name"]
    host.converge()
    assert (host.handler()["options"]["BinaryName"], host.runtimes()["default_runtime_name"]) == (BINARY, default)
    assert "io.containerd.runtime.v1.linux" in host.root.read_text()


@pytest.mark.parametrize(
    "name",
    [
        *(f"wrong-at-3ae6792/{each}" for each in ("default-handler-undefined", "handler-loses-base-spec")),
        "wrong-at-3ae6792/lower-case-runc-options",
        *(f"right-at-3ae6792/{each}" for each in ("operator-leftover-self-import", "sibling-import")),
        *(f"right-at-3ae6792/{each}" for each in ("v2-short-cri-disabled", "versionless-v1-linux")),
    ],
)
def test_reported_hosts(host, name, shared_data):
    folder = shared_data / "cases" / name
    case = json.loads((folder / "case.json").read_text().replace("/etc/containerd", str(host.root.parent)))
    if not host.release.startswith(tuple(case.get("releases", [""]))):
        pytest.skip("the case is for another release")
    for path in (folder / "etc").iterdir():
        host.root.with_name(path.name).write_text(path.read_text().replace("/etc/containerd", str(host.root.parent)))
    if "disabled" in name:
        with pytest.raises(Refusal, match=case["may_refuse"]):
            host.ensure()
        return
    host.converge(**case.get("arguments", {}))
    found = {".".join(key): value for key, value in schema.flatten(host.handler())}
    assert case.get("handler", {}).items() <= found.items()
    assert {value for key, value in found.items() if key.lower() == "options.binaryname"} == {BINARY}
    assert host.runtimes()["default_runtime_name"] in host.runtimes()["runtimes"]
