"""Planning for containerd, checked by real releases: Debian's, and any that LAB_CONTAINERD names."""

import subprocess
import tempfile
import tomllib
from functools import partial
from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import files
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd import config_tree, daemon, inspection
from ansible_collections.baremetal.gpu.plugins.module_utils.containerd.config_tree import ConfigFile, Dump
from ansible_collections.baremetal.gpu.plugins.module_utils.host.workload import Workload
from ansible_collections.baremetal.gpu.plugins.plugin_utils.containerd import plan, schema
from ansible_collections.baremetal.gpu.plugins.plugin_utils.containerd.plan import RuntimeSettings
from hypothesis import given, settings
from hypothesis import strategies as st
from lab import containerd

HOSTS = (
    "no-root-file v2-distribution-default v2-kubeadm v3-kubeadm v4-full-root v4-no-imports "
    "v4-with-nvidia-ctk-drop-in versionless-cri-disabled"
).split()
CRI = '"io.containerd.grpc.v1.cri"'
RUNC = f"""[plugins.{CRI}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"  # note 1
[plugins.{CRI}.containerd.runtimes.runc.options]
SystemdCgroup = true
"""
OLD_HANDLER = f"""[plugins.{CRI}.containerd.runtimes.nvidia]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "/usr/local/nvidia/runtime" }}  # note 2
"""
TABLES = [
    RUNC,
    f"# note 3\n[plugins.{CRI}]\n  sandbox_image = 'r.example.com/pause:3'\n",
    f'[plugins.{CRI}.cni]\nbin_dir = "/usr/lib/cni"\n',
    '[plugins."io.containerd.internal.v1.opt"]\npath = "/var/lib/opt" # note 4\n',
    "[debug]\nlevel = 'warn'\n",
]
IMPORTS = ["", "imports = []\n", 'imports = ["conf.d/*.toml"]\n', "imports = [\n  'site/*.toml', # note 5\n]\n"]


@pytest.fixture(scope="module", params=containerd.release_names())
def executable(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(daemon, "observe", lambda: daemon.Service("", [], "", []))  # This machine's own is no subject.
        yield str(containerd.executable(request.param))


def converge(executable, root, **settings):
    """Do what the module does, without Ansible in between, and return the edits."""
    found = inspection.inspect(executable, str(root), Workload())
    dump_with = partial(config_tree.dump, executable, str(root))
    planned = plan.plan(found, RuntimeSettings(**settings), dump_with)
    edits = {edit.path: edit.text for edit in planned.edits}
    plan.verify(found, planned, dump_with)
    files.replace_all(edits)
    return edits


def effective(executable, root):
    """Ask containerd about the real files, and split its answer into the GPU settings and the rest."""
    command = ["--config", root, "config", "dump"] if root.exists() else ["config", "default"]
    dump = tomllib.loads(subprocess.run([executable, *command], capture_output=True, text=True, check=True).stdout)
    (cri,) = (table for table in dump["plugins"].values() if "runtimes" in table.get("containerd", {}))
    handler, cdi = cri["containerd"]["runtimes"].pop("nvidia", None), cri.pop("enable_cdi", True)
    for key in ("imports", "disabled_plugins"):
        dump.pop(key)
    return handler, cdi, cri["containerd"], dump


def check(executable, root, **settings):
    before = effective(executable, root.with_name("absent") if settings.get("enable_cri") else root)
    comments = [line[line.index("#") :] for line in (files.read(root) or "").splitlines() if "#" in line]
    assert converge(executable, root, **settings)
    handler, cdi, runtimes, rest = effective(executable, root)
    runc_cgroup = runtimes["runtimes"]["runc"].get("options", {}).get("SystemdCgroup", False)
    assert (handler["runtime_type"], cdi) == ("io.containerd.runc.v2", True)
    assert handler["options"] == {"BinaryName": "/usr/bin/nvidia-container-runtime", "SystemdCgroup": runc_cgroup}
    assert rest == before[3]
    assert [line[line.index("#") :] for line in root.read_text().splitlines() if "#" in line] == comments
    assert converge(executable, root, **settings) == {}


def copy_host(shared_data, name, tmp_path):
    source = shared_data / "containerd/hosts" / name
    for path in source.rglob("*.toml"):
        text = path.read_text().replace("/etc/containerd/conf.d", f"{tmp_path}/conf.d")
        files.replace(tmp_path / path.relative_to(source), text)
    return tmp_path / "config.toml"


@pytest.mark.parametrize("name", HOSTS)
def test_real_hosts(executable, name, shared_data, tmp_path):
    root = copy_host(shared_data, name, tmp_path)
    default = subprocess.check_output([executable, "config", "default"], text=True)
    if name[1].isdigit() and int(name[1]) > tomllib.loads(default)["version"]:
        with pytest.raises(Refusal, match="containerd_config_invalid"):
            converge(executable, root)
    else:
        check(executable, root, enable_cri="disabled" in name)


@settings(max_examples=25)
@given(
    tables=st.lists(st.sampled_from(TABLES), unique=True),
    imports=st.sampled_from(IMPORTS),
    old_handler=st.booleans(),
    versionless=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n"]),
    final_line_end=st.booleans(),
)
def test_generated_roots(executable, tables, imports, old_handler, versionless, line_end, final_line_end):
    text = "".join([imports, *tables, OLD_HANDLER if old_handler and RUNC in tables else ""])
    short = text.replace(CRI, "cri").replace('"io.containerd.internal.v1.opt"', "opt")
    text = f"# note 0\n{short}" if versionless else f"version = 2\n{text}"
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "config.toml")
        root.write_bytes((text if final_line_end else text.rstrip()).replace("\n", line_end).encode())
        had_line_ends = b"\n" in root.read_bytes()
        check(executable, root)
        assert not had_line_ends or root.read_bytes().count(line_end.encode()) == root.read_bytes().count(b"\n")


def test_later_edits_of_the_root_still_count(executable, tmp_path):
    root = tmp_path / "config.toml"
    root.write_text(f"version = 2\n{TABLES[2]}")
    converge(executable, root)
    root.write_text(root.read_text().replace("/usr/lib/cni", "/later"))
    assert "/later" in str(effective(executable, root))


def test_an_import_that_owns_the_cri_table_keeps_its_settings(executable, tmp_path):
    files.replace(tmp_path / "site/cri.toml", f"version = 2\n{RUNC}{TABLES[1]}")
    files.replace(tmp_path / "conf.d/dormant.toml", "version = 2\noom_score = -999\n")
    (tmp_path / "config.toml").write_text('version = 2\nimports = ["site/cri.toml"]\n')
    check(executable, tmp_path / "config.toml")


@pytest.mark.parametrize("leftover", ["version = 9\n", "not toml", f"version = 2\n{OLD_HANDLER}"])
def test_a_leftover_drop_in_is_replaced(executable, leftover, tmp_path):
    root = tmp_path / "config.toml"
    root.write_text(f'version = 2\nimports = ["conf.d/*.toml"]\n{RUNC}{TABLES[1]}')
    without = effective(executable, root)[3]
    files.replace(tmp_path / "conf.d/99-nvidia.toml", leftover)
    converge(executable, root)
    handler, _cdi, _runtimes, rest = effective(executable, root)
    assert (handler["options"]["SystemdCgroup"], rest) == (True, without)


def test_the_default_runtime_changes_only_on_request(executable, tmp_path):
    root = tmp_path / "config.toml"
    root.write_text(f"version = 2\n{RUNC}")
    defaults = []
    for requested in (None, True, None, False):
        converge(executable, root, set_as_default=requested)
        defaults.append(effective(executable, root)[2]["default_runtime_name"])
    assert defaults == ["runc", "nvidia", "nvidia", "runc"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version = 2\n\n[plugins\n", r"config\.toml is not valid TOML.*line 3"),
        ('disabled_plugins = ["cri"]\n', "cri_disabled.*\n.*disabled_plugins"),
        ('version = 2\nimports = ["gone.toml"]\n', r"gone\.toml is imported but absent"),
    ],
)
def test_refusals(executable, text, words, tmp_path):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(Refusal, match=words):
        converge(executable, tmp_path / "config.toml")


def planned_from_dump(root_text, dump_text, release):
    root, drop_in = "/etc/containerd/config.toml", "/etc/containerd/conf.d/99-nvidia.toml"
    dump = Dump(dump_text)
    found = inspection.Inspection(
        "c", release, [ConfigFile(root, root_text)], ConfigFile(drop_in, None), [], dump, dump
    )
    edits = {
        edit.path: edit.text for edit in plan.plan(found, RuntimeSettings(enable_cri=True), lambda _files: dump).edits
    }
    return edits.get(root), tomllib.loads(edits[drop_in])


def minimal_drop_in(version, systemd_cgroup):
    options = {"BinaryName": "/usr/bin/nvidia-container-runtime", "SystemdCgroup": systemd_cgroup}
    handlers = {"runtimes": {"nvidia": {"runtime_type": "io.containerd.runc.v2", "options": options}}}
    table = "io.containerd.grpc.v1.cri" if version == 2 else "io.containerd.cri.v1.runtime"
    return {"version": version, "plugins": {table: {"enable_cdi": True, "containerd": handlers}}}


@pytest.mark.parametrize(
    ("release", "name", "version", "systemd_cgroup"),
    [
        ("2.3.2", "v4-full-root", 4, True),
        ("2.3.2", "v4-no-imports", 4, True),
        ("2.3.2", "no-root-file", 4, False),
        ("2.3.2", "v3-kubeadm", 3, True),
        ("2.3.2", "v2-kubeadm", 2, True),
        ("2.3.2", "versionless-cri-disabled", 2, False),
        ("2.2.7", "no-root-file", 3, False),
        ("2.2.7", "v3-kubeadm", 3, True),
        ("2.2.7", "v2-distribution-default", 2, False),
    ],
)
def test_the_drop_in_has_the_roots_version_not_the_dumps(release, name, version, systemd_cgroup, shared_data):
    root_text = files.read(shared_data / "containerd/hosts" / name / "config.toml")
    dump_text = (shared_data / f"containerd/dumps/{release}/{name}.toml").read_text()
    root, drop_in = planned_from_dump(root_text, dump_text, release)
    assert drop_in == minimal_drop_in(version, systemd_cgroup)
    assert root is None if name == "v4-full-root" else "/etc/containerd/conf.d/*.toml" in tomllib.loads(root)["imports"]


def test_version_4_without_the_real_captures():
    root_text = containerd.ROOT_SINCE_VERSION_3.format(version=4)
    dump_text = root_text.replace("restrict_oom_score_adj", "containerd.default_runtime_name = 'runc'\nenable_cdi")
    assert planned_from_dump(root_text, dump_text, "2.3.2")[1] == minimal_drop_in(4, True)


def test_any_other_difference_in_the_dump_is_named():
    before = {
        "version": 3,
        "plugins": {"io.containerd.cri.v1.runtime": {"enable_cdi": False, "cni": {"bin_dir": "/a"}}},
    }
    after = {"version": 3, "plugins": {"io.containerd.cri.v1.runtime": {"enable_cdi": True, "cni": {"bin_dir": "/b"}}}}
    assert schema.unrelated_differences(before, after) == ["plugins.io.containerd.cri.v1.runtime.cni.bin_dir"]
