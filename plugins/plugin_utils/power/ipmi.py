"""A host behind a BMC that speaks IPMI, through ipmitool."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterator
from urllib.parse import urlsplit

from ...module_utils.basics import commands
from ...module_utils.basics.findings import Refusal, one_line, quote
from . import identity
from .account import TIMEOUT, Account, WrongPassword
from .identity import Identity
from .server import FORCE_OFF, FORCE_RESTART, GRACEFUL_SHUTDOWN, OFF, ON, POWER_CYCLE, Entry, Log

WORDS = {ON: "on", FORCE_OFF: "off", GRACEFUL_SHUTDOWN: "soft", POWER_CYCLE: "cycle", FORCE_RESTART: "reset"}
GET_DEVICE_ID, GET_SYSTEM_GUID = ("raw", "0x06", "0x01"), ("raw", "0x06", "0x37")
# Only with -v does ipmitool tell a wrong login from silence (src/plugins/lanplus/lanplus.c).
WRONG_LOGIN = re.compile(r"RAKP [24] (HMAC is invalid|message indicates an error.*|message has invalid integrity.*)")
NO_SESSION = "Unable to establish"


class Chassis:
    boot_progress = ""

    def __init__(self, account: Account, host: Identity) -> None:
        self._account = account
        if not commands.which("ipmitool"):
            remedy = "Install ipmitool where Ansible runs. Only a BMC with an ipmi:// address needs it."
            raise Refusal("controller_incomplete", "ipmitool is not on the controller's PATH.", remedy=remedy)
        guid = _bytes(self._run(*GET_SYSTEM_GUID).stdout)
        serial = re.search(r"^ *Product Serial *: *(.*)$", self._run("fru", "print", "0").stdout, re.MULTILINE)
        # Most BMCs send it as SMBIOS has it. IPMI's own order is the reverse of the UUID's.
        orders = [uuid.UUID(bytes_le=guid), uuid.UUID(bytes=guid[::-1])] if len(guid) == 16 else [""]
        readings = [Identity(str(each), serial[1] if serial else "") for each in orders]
        identity.position(host, [next(filter(host.is_same, readings), readings[0])], account.address)
        said = self._must("chassis", "power", "status").split()[-1:]
        self.power = {"on": ON, "off": OFF}.get("".join(said), "unknown")

    def reset_types(self) -> list[str]:
        return list(WORDS)

    def reset(self, kind: str) -> None:
        self._must("chassis", "power", WORDS[kind], code="power_cycle_failed")

    def firmware_update(self) -> str:
        device = _bytes(self._must(*GET_DEVICE_ID))
        return "it says that it is not available, as during an update" if device[2:] and device[2] & 0x80 else ""

    def firmware(self) -> Iterator[tuple[str, str]]:
        if len(device := _bytes(self._must(*GET_DEVICE_ID))) > 3:
            yield "BMC", f"{device[2] & 0x7F}.{device[3]:02x}"

    def logs(self, most: int, deadline: float) -> Iterator[Log]:
        # With -v, each entry is a paragraph. The login has been accepted by now.
        lines = self._must("sel", "list", "last", str(most), verbose=False).splitlines()
        rows = ([one_line(cell) for cell in line.split("|")] for line in lines)
        yield Log("SEL", [Entry(row[0], " ".join(row[1:3]), "", ", ".join(row[3:])) for row in rows if row[3:]][-most:])

    def _must(self, *words: str, code: str = "bmc_unreachable", verbose: bool = True) -> str:
        result = self._run(*words, verbose=verbose)
        if not result.ok:
            raise self._refusal(code, words, result)
        return result.stdout

    def _run(self, *words: str, verbose: bool = True) -> commands.Result:
        """A command that the BMC lacks is no refusal yet."""
        account, target = self._account, urlsplit(self._account.address)
        argv = [
            "ipmitool",
            *["-v"] * verbose,
            "-I",
            "lanplus",
            "-H",
            str(target.hostname),
            "-E",
            "-U",
            account.username,
        ]
        # -R 1 sends each message once. Power needs no more than an operator's rights.
        argv += ["-p", str(target.port or 623), "-L", "OPERATOR", "-R", "1", "-N", "5", *words]
        with account.one_attempt():
            result = commands.run(argv, timeout=TIMEOUT, env={"IPMITOOL_PASSWORD": account.password})
            if refused := WRONG_LOGIN.search(result.stderr + result.stdout):
                raise WrongPassword(quote(refused[0]))
        if result.status is None or NO_SESSION in result.stderr:
            raise self._refusal("bmc_unreachable", words, result)
        return result

    def _refusal(self, code: str, words: tuple[str, ...], result: commands.Result) -> Refusal:
        said = quote(self._account.hidden(result.stderr)[-300:])
        return Refusal(code, f"For {self._account.address}, `ipmitool {' '.join(words)}` {result.ending}: {said}.")


def _bytes(output: str) -> bytes:
    return bytes.fromhex("".join(re.findall(r"^(?: [0-9a-f]{2})+$", output, re.MULTILINE)))
