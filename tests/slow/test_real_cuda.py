"""The probe against NVIDIA's real assembler and Debian's real libcuda. Neither needs a GPU or a lab."""

import subprocess

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.host import pci
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import gpu, kernels, probe, targets
from lab import tools

# Maxwell, Pascal, Volta, Turing, Ampere, Ada, Hopper and Blackwell.
ARCHITECTURES = (50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120, 121)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_ptxas_assembles_the_kernels(architecture, tmp_path):
    ptxas = tools.python_package("nvidia-cuda-nvcc-cu12==12.9.86") / "nvidia/cuda_nvcc/bin/ptxas"
    (tmp_path / "probe.ptx").write_text(kernels.PTX)
    command = [ptxas, "--verbose", "--warning-as-error", "--warn-on-spills", f"-arch=sm_{architecture}", "probe.ptx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert all(f"entry function '{name}' for 'sm_{architecture}'" in done.stderr for name in gpu.PARAMETERS)


@pytest.mark.skipif(bool(pci.gpus()), reason="the real library would reach this machine's own GPU")
def test_debians_libcuda_has_every_function_and_names_the_missing_device(monkeypatch, tmp_path):
    root = tools.suite_package("trixie", "libcuda1", components="main,contrib,non-free")
    (tmp_path / "libcuda.so.1").symlink_to(next(root.rglob("libcuda.so.*.*")))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setattr(targets, "find", lambda: [targets.Target("GPU-0", "Tesla M60", "0000:06:00.0", 0)])
    (device,) = probe.measure("quick").devices
    (found,) = device.findings
    assert (device.outcome, found.code) == ("not_run", "cuda_no_device")
    assert "cuInit returns CUDA_ERROR_NO_DEVICE (100)" in found.evidence
