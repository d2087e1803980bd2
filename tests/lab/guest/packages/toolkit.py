"""The NVIDIA Container Toolkit's packages."""

from __future__ import annotations

from .parts import RELOAD, UNITS, Package, program

TOOLKITS = ("1.17.8-1", "1.19.1-1", "1.20.0-1", "1.20.1-1")
# containerd calls it five times for each container, and only `create` is worth the start of Python.
RUNTIME = """\
#!/bin/sh
case " $* " in *" create "*) exec /usr/lib/lab/guest/bin/run nvidia_container_runtime "$@" ;; esac
exec runc "$@"
"""
CDI_REFRESH_UNIT = """\
[Unit]
ConditionPathExists=/usr/bin/nvidia-smi
StartLimitIntervalSec=10s
StartLimitBurst=5

[Service]
Type=oneshot
Environment=NVIDIA_CTK_CDI_OUTPUT_FILE_PATH=/var/run/cdi/nvidia.yaml
EnvironmentFile=-/etc/nvidia-container-toolkit/nvidia-cdi-refresh.env
ExecStart=/usr/bin/nvidia-smi -L
ExecStart=/usr/bin/nvidia-ctk cdi generate
Restart=on-failure
RestartSec=1s

[Install]
WantedBy=multi-user.target
"""


def toolkit(version: str) -> list[Package]:
    programs = program("nvidia-ctk") | {"/usr/bin/nvidia-container-runtime": RUNTIME}
    base = Package("nvidia-container-toolkit-base", version, files=programs)
    if version >= "1.18":
        base.files[f"{UNITS}/nvidia-cdi-refresh.service"] = CDI_REFRESH_UNIT
        base.scripts["postinst"] = f"systemctl --no-reload enable nvidia-cdi-refresh.service\n{RELOAD}"
    exact = f"nvidia-container-toolkit-base (= {version}), libnvidia-container-tools (= {version})"
    return [
        base,
        Package("libnvidia-container1", version),
        Package("libnvidia-container-tools", version, {"Depends": f"libnvidia-container1 (>= {version})"}),
        Package("nvidia-container-toolkit", version, {"Depends": exact}),
    ]
