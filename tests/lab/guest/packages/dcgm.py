"""DCGM 4, after cmake/packaging.cmake, scripts/deb/postinst and config-files/systemd/ in NVIDIA/DCGM v4.6.0."""

from __future__ import annotations

from .parts import UNITS, Package, program

NAME = "datacenter-gpu-manager-4"
PLUGINS = f"/usr/libexec/{NAME}/plugins"
RELEASES = {"1:4.2.3-1": (12,), "1:4.6.0-1": (12, 13)}
UNIT = """\
[Service]
ExecStart=/usr/bin/nv-hostengine -n --service-account nvidia-dcgm
Restart=on-abort

[Install]
Alias=dcgm.service
WantedBy=multi-user.target
"""
# The real package neither starts its service nor stops it on removal.
POSTINST = "useradd -Urs /usr/sbin/nologin nvidia-dcgm || [ $? = 9 ]\ninstall -d -o nvidia-dcgm /var/log/nvidia-dcgm"


def packages() -> list[Package]:
    found = []
    for version, majors in RELEASES.items():
        fields = {"Depends": "lshw", "Conflicts": "datacenter-gpu-manager"}
        files = {f"{UNITS}/nvidia-dcgm.service": UNIT, **program("dcgmi"), **program("nv-hostengine")}
        found.append(Package(f"{NAME}-core", version, fields, files, {"postinst": POSTINST}))
        needs = {"Depends": f"{NAME}-core (= {version})", "Provides": f"{NAME} (= {version})"}
        found += [Package(f"{NAME}-cuda{each}", version, needs, {f"{PLUGINS}/cuda{each}/tests": ""}) for each in majors]
    return found
