"""BMCs on loopback, wired to lab hosts' power: OpenStack's sushy-emulator for Redfish, and OpenIPMI's ipmi_sim."""

from __future__ import annotations

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, Protocol

import bcrypt

from . import tools
from .shell import LabError, run, wait_for

USER = "operator"
# ipmi_sim runs it as `PROGRAM get power` or `PROGRAM set power 1` (lanserv/ipmi_sim_chassiscontrol in OpenIPMI).
CHASSIS_CONTROL = """#!{python} -IS
import http.client, sys
connection = http.client.HTTPConnection("127.0.0.1", {port})
connection.request("PUT", "/", " ".join(sys.argv[1:]))
print(connection.getresponse().read().decode())
"""


class Powered(Protocol):
    """What a BMC needs of its host."""

    name: str

    @property
    def uuid(self) -> str: ...
    @property
    def serial(self) -> str: ...
    def is_on(self) -> bool: ...
    def cut_power(self) -> None: ...
    def shut_down(self) -> None: ...
    def switch_on(self) -> None: ...


@dataclass
class Bmc:
    variables: dict[str, Any]
    """The variables that point the collection at it."""
    log: Path
    environment: dict[str, str] = field(default_factory=dict)
    """What the controller needs to find its client."""
    events: list[tuple[str, str]] = field(default_factory=list)
    """Each host's name with what was done to its power: on, off or shutdown."""

    @property
    def password(self) -> str:
        return str(self.variables["gpu_maintenance_bmc_password"])

    def refused_logins(self) -> int:
        """Only sushy-emulator logs them."""
        return self.log.read_text().count('" 401 ')

    def switch(self, host: Powered, event: str) -> None:
        if host.is_on() != (event == "on"):
            self.events.append((host.name, event))
            {"on": host.switch_on, "off": host.cut_power, "shutdown": host.shut_down}[event]()


@contextmanager
def redfish(hosts: Sequence[Powered]) -> Iterator[Bmc]:
    """Serve these hosts as the systems of one BMC, with TLS and a password.

    The emulator has no serials and no PowerCycle, and does not pass on whether a shutdown was to be graceful. A change
    lands after 1 to 11 seconds, and only when the system is next read.
    """
    by_uuid, port = {host.uuid: host for host in hosts}, _free_port(socket.SOCK_STREAM)

    def notified(body: str) -> str:
        system = json.loads(body)
        bmc.switch(by_uuid[system["uuid"]], system["power_state"].lower())
        return ""

    with tempfile.TemporaryDirectory(prefix="gpulab-bmc-") as name, _listening(notified) as notifier:
        folder = Path(name)
        key, certificate = folder / "key.pem", folder / "certificate.pem"
        bmc = _bmc(f"https://127.0.0.1:{port}", folder)
        bmc.variables["gpu_maintenance_bmc_ca_file"] = str(certificate)
        names = ("-subj", "/CN=bmc", "-addext", "subjectAltName=IP:127.0.0.1")
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, "-keyout", key, "-out", certificate)
        (folder / "users").write_text(f"{USER}:{bcrypt.hashpw(bmc.password.encode(), bcrypt.gensalt(4)).decode()}\n")
        system = {"power_state": "On", "external_notifier": True, "nics": []}
        settings = {
            "SUSHY_EMULATOR_FAKE_SYSTEMS": [{"uuid": each, "name": by_uuid[each].name, **system} for each in by_uuid],
            "SUSHY_EMULATOR_STATE_DIR": name,
            "SUSHY_EMULATOR_AUTH_FILE": f"{name}/users",
            "EXTERNAL_NOTIFICATION_URL": f"http://127.0.0.1:{notifier}",
        }
        (folder / "sushy.conf").write_text("".join(f"{each} = {value!r}\n" for each, value in settings.items()))
        argv = [f"{Path(sys.executable).parent}/sushy-emulator", "--fake", "-i", "127.0.0.1", "-p", str(port)]
        argv += [f"--config={name}/sushy.conf", f"--ssl-certificate={certificate}", f"--ssl-key={key}"]
        with _running(argv, bmc.log, {"NO_PROXY": "*"}, lambda: "Running on" in bmc.log.read_text()):
            yield bmc


@contextmanager
def ipmi(host: Powered) -> Iterator[Bmc]:
    """Serve one host over IPMI 2.0, with its UUID, its serial and one entry in the event log."""
    programs = tools.variables_for(tools.debian_packages("ipmi", "openipmi", "ipmitool"))
    port, guid = _free_port(socket.SOCK_DGRAM), uuid.UUID(host.uuid).bytes_le.hex()
    events = {"power 1": ["on"], "power 0": ["off"], "shutdown 1": ["shutdown"], "reset 1": ["off", "on"]}

    def controlled(words: str) -> str:
        for event in events.get(words.removeprefix("set "), ()):
            bmc.switch(host, event)
        return f"power:{int(host.is_on())}" if words == "get power" else ""

    with tempfile.TemporaryDirectory(prefix="gpulab-bmc-") as name, _listening(controlled) as listener:
        folder = Path(name)
        bmc = _bmc(f"ipmi://127.0.0.1:{port}", folder)
        (folder / "control").write_text(CHASSIS_CONTROL.format(python=sys.executable, port=listener))
        (folder / "control").chmod(0o755)
        # The libraries are for ipmitool alone, not for Ansible.
        (folder / "bin").mkdir()
        wrapper = " ".join(f"{each}='{value}'" for each, value in programs.items())
        (folder / "bin/ipmitool").write_text(f'#!/bin/sh\nexec env {wrapper} ipmitool "$@"\n')
        (folder / "bin/ipmitool").chmod(0o755)
        bmc.environment["PATH"] = f"{name}/bin:{os.environ['PATH']}"
        levels = "".join(f"allowed_auths_{each} md5\n" for each in ("callback", "user", "operator", "admin"))
        (folder / "lan.conf").write_text(
            f'name "bmc"\nset_working_mc 0x20\nstartlan 1\naddr 127.0.0.1 {port}\npriv_limit admin\n{levels}'
            f'guid {guid}\nendlan\nchassis_control "{name}/control"\n'
            f'user 2 true "{USER}" "{bmc.password}" operator 10 md5\n'
        )
        fru = " ".join(map(hex, _fru(host.serial)))
        (folder / "commands").write_text(
            "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\n"
            f"mc_add_fru_data 0x20 0 128 data {fru}\nsel_enable 0x20 100 0x0a\n"
            "sel_add 0x20 2 0 0 0 0 0x20 0 4 0x13 1 0x6f 8 0xff 0xff\n"  # An uncorrectable bus error.
            "mc_enable 0x20\n"
        )
        argv = ["ipmi_sim", "-n", "-c", f"{name}/lan.conf", "-f", f"{name}/commands", "-s", name]
        with _running(argv, bmc.log, programs, lambda: f"0100007F:{port:04X}" in Path("/proc/net/udp").read_text()):
            yield bmc


def _bmc(address: str, folder: Path) -> Bmc:
    given = {"address": address, "username": USER, "password": f"pw-{secrets.token_hex(6)}"}
    return Bmc({f"gpu_maintenance_bmc_{name}": value for name, value in given.items()}, folder / "log")


def _fru(serial: str) -> bytes:
    """Return a header and a product area, after the Platform Management FRU Information Storage Definition 1.0."""
    fields = b"".join(bytes([0xC0 | len(each)]) + each.encode() for each in ("Lab", "Host", "", "", serial, "", ""))
    header, area = bytes([1, 0, 0, 0, 1, 0, 0]), (bytes([1, 8, 0]) + fields + b"\xc1").ljust(63, b"\0")
    return b"".join(each + bytes([-sum(each) % 256]) for each in (header, area))


def _free_port(kind: socket.SocketKind) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def _listening(answer: Callable[[str], str]) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self) -> None:
            reply = answer(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, *_arguments: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def _running(argv: list[str], log: Path, variables: Mapping[str, str], is_ready: Callable[[], bool]) -> Iterator[None]:
    with log.open("ab") as output:
        environment = {**os.environ, **variables}
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)
    try:
        wait_for(argv[0], lambda: process.poll() is not None or is_ready())
        if process.poll() is not None:
            raise LabError(f"{argv[0]} exited {process.returncode}:\n{log.read_text()}")
        yield
    finally:
        process.kill()
        process.wait()
