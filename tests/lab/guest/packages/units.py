"""The systemd units of the driver's services."""

from __future__ import annotations

# After debian/nvidia-persistenced.service in canonical/nvidia-graphics-drivers. udev starts it, so it has no [Install].
PERSISTENCED = """\
[Unit]
Wants=syslog.target
StopWhenUnneeded=true
Before=systemd-backlight@backlight:nvidia_0.service

[Service]
Type=forking
ExecStart=/usr/bin/nvidia-persistenced --user nvidia-persistenced --no-persistence-mode --verbose
ExecStopPost=/bin/rm -rf /var/run/nvidia-persistenced
"""
# NVIDIA publishes no source for these two. The ordering and the timeouts are those of third parties' copies.
FABRIC_SERVICE = """\
[Unit]
After=network-online.target
Requires=network-online.target
{ordering}
[Service]
{service}

[Install]
WantedBy=multi-user.target
"""
IMEX = FABRIC_SERVICE.format(ordering="", service="TimeoutStartSec=infinity\nExecStart=/usr/bin/sleep infinity")


def fabric_manager(version: str) -> str:
    # Azure/azhpc-images f74190e2 deletes this line from the unit of that release.
    ordering = "After=multi-user.target\n" if "550.90.07" in version else ""
    service = "Type=forking\nTimeoutStartSec=720\nExecStart=/usr/bin/nv-fabricmanager"
    return FABRIC_SERVICE.format(ordering=ordering, service=service)
