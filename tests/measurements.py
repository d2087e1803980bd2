"""Measurements of the CUDA probe for tests to vary."""

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import finding
from ansible_collections.baremetal.gpu.plugins.module_utils.verify.model import RIGHT, Device, Measurement

H100 = {"host_to_gpu": 51.0, "gpu_to_host": 52.0, "on_gpu": 2900.0, "peer": 370.0, "arithmetic": 50000.0}
CAUSES = {
    "wrong": "cuda_wrong_answer",
    "faulted": "cuda_fault",
    "hung": "cuda_hung",
    "busy": "cuda_busy",
    "not_run": "probe_ptx_refused",
}
AT = 1_780_000_000  # 2026-05-28


def device(index, outcome=RIGHT, host="a", name="H100", scale=1.0, findings=(), **figures):
    measured = {key: value * scale for key, value in H100.items()} | figures if outcome == RIGHT else {}
    address = f"0000:{index:02x}:00.0"
    if outcome != RIGHT and not findings:
        findings = [finding(CAUSES[outcome], "It happened.", gpu=address)]
    return Device(f"GPU-{host}{index}", name, address, index, outcome, measured, list(findings))


def measurement(*devices, level="standard", probe="p1", driver="580", at=AT, findings=()):
    return Measurement(level, at, probe, driver, "6.8", list(devices), list(findings))


def board(count=8, odd=None, host="a", scale=1.0, **options):
    """Alike GPUs, but for `odd`."""
    devices = [device(index, host=host, scale=scale) for index in range(count)]
    return measurement(*(odd if odd and odd.index == each.index else each for each in devices), **options)
