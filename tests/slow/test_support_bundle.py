"""support_bundle.yml on the hosts that most need it."""

import tarfile

from lab import bmc
from lab.controller import Controller


def test_a_hung_driver_and_a_dead_host_each_get_an_archive_and_nothing_changes(lab, tmp_path):
    hung, dead = (lab.add_host(name, "h100", nouveau=False) for name in ("hung", "dead"))
    ansible = Controller(lab, [hung, dead], {"nvidia_driver_version": "580"})
    assert ansible.playbook("site.yml").status == 0
    hung.set_faults(smi_hangs="")
    hung.sh("echo 'starting with token=s3cr3t-value' | systemd-cat")
    dead.cut_power()
    before, job = hung.snapshot(), hung.start_job()
    with bmc.ipmi(hung) as served:
        ansible.host_variables["hung"], ansible.environment = served.variables, served.environment
        run = ansible.playbook("support_bundle.yml", gpu_health_report_dir=str(tmp_path), gpu_health_bundle_timeout=80)
    assert (run.status, run.row(hung)[1:3], run.row(dead)[1]) == (2, ["written", "nvidia_smi_hung"], "partial")
    assert (hung.snapshot(), hung.succeeds(f"kill -0 {job}"), served.events) == (before, True, [])
    with tarfile.open(*tmp_path.glob("*hung*")) as archive:
        files = {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive}
    summary = files["summary.txt"].decode()
    print(summary, files["not-collected.txt"].decode())
    assert hung.machine.gpus[0].serial in summary
    assert len(summary.splitlines()) < 66
    assert b"safe mode" in files["not-collected.txt"]
    assert b"starting with token=***" in files["logs/this-boot/journal.log"]
    assert b"Bus Uncorrectable" in files["bmc.json"]
