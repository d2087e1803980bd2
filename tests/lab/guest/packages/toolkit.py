"""The NVIDIA Container Toolkit's packages."""

from __future__ import annotations

from .parts import RELOAD, UNITS, Package, program

TOOLKITS = ("1.17.8-1", "1.19.0-1", "1.19.1-1", "1.20.0-1", "1.20.1-1")
# containerd calls it five times for each container, and only `create` is worth the start of Python.
RUNTIME = """\
#!/bin/sh
case " $* " in *" create "*) exec /usr/lib/lab/guest/bin/run nvidia_container_runtime "$@" ;; esac
exec runc "$@"
"""
# The rest follows deployments/systemd/nvidia-cdi-refresh.service at each tag of NVIDIA/nvidia-container-toolkit,
# without its branches for WSL. The .path unit, which starts it whenever modules.dep changes, is left out.
MODULE_PATTERNS = {"1.18.0": "/nvidia.ko", "1.18.1": "/(nvidia|nvidia-current)[.]ko[:]"}
LATER_MODULE_PATTERN = "/(nvidia|nvidia-current)[.]ko"


def cdi_refresh_unit(version: str) -> str:
    release = version.partition("-")[0]
    retries = release == "1.18.2" or release >= "1.19.1"
    pattern = MODULE_PATTERNS.get(release, LATER_MODULE_PATTERN)
    lines = [
        "[Unit]",
        "ConditionPathExists=|/usr/bin/nvidia-smi",
        "ConditionPathExists=|/usr/sbin/nvidia-smi",
        "ConditionPathExists=/usr/bin/nvidia-ctk",
        *["After=multi-user.target"] * (release == "1.19.0"),
        *["StartLimitBurst=5", "StartLimitIntervalSec=10s"] * retries,
        "[Service]",
        "Type=oneshot",
        "Environment=NVIDIA_CTK_CDI_OUTPUT_FILE_PATH=/var/run/cdi/nvidia.yaml",
        "EnvironmentFile=-/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env",
        f"ExecCondition=/usr/bin/grep -qE '{pattern}' /lib/modules/%v/modules.dep",
        *["ExecStart=/bin/sh -c '/usr/bin/nvidia-smi -L || /usr/sbin/nvidia-smi -L'"] * (release >= "1.19.1"),
        "ExecStart=/usr/bin/nvidia-ctk cdi generate",
        "CapabilityBoundingSet=CAP_SYS_MODULE CAP_SYS_ADMIN CAP_MKNOD",
        *["Restart=on-failure", "RestartSec=1s"] * retries,
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return "\n".join(lines) + "\n"


def toolkit(version: str) -> list[Package]:
    programs = program("nvidia-ctk") | {"/usr/bin/nvidia-container-runtime": RUNTIME}
    base = Package("nvidia-container-toolkit-base", version, files=programs)
    if version >= "1.18":
        base.files[f"{UNITS}/nvidia-cdi-refresh.service"] = cdi_refresh_unit(version)
        base.scripts["postinst"] = f"systemctl --no-reload enable nvidia-cdi-refresh.service\n{RELOAD}"
    exact = f"nvidia-container-toolkit-base (= {version}), libnvidia-container-tools (= {version})"
    return [
        base,
        Package("libnvidia-container1", version),
        Package("libnvidia-container-tools", version, {"Depends": f"libnvidia-container1 (>= {version})"}),
        Package(
            "nvidia-container-toolkit", version, {"Depends": exact}, files=program("nvidia-container-runtime-hook")
        ),
    ]
