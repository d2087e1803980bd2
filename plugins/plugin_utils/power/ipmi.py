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
# The BMC has answered with an error, as opposed to not at all (lib/ipmi_raw.c, lib/ipmi_chassis.c).
TURNED_DOWN = re.compile(r"rsp=0x|Set Chassis Power Control to .* failed")
NO_SESSION = "Unable to establish"


class Chassis:
    boot_progress = ""

    def __init__(self, account: Account, host: Identity | None) -> None:
        self._account = account
        if not commands.which("ipmitool"):
            remedy = "Install ipmitool where Ansible runs. Only a BMC with an ipmi:// address needs it."
            raise Refusal("controller_incomplete", "ipmitool is not on the controller's PATH.", remedy=remedy)
        answer = self._run(*GET_SYSTEM_GUID)
        if not answer.ok and not TURNED_DOWN.search(answer.stderr):
            raise self._refusal("bmc_unreachable", GET_SYSTEM_GUID, answer)
        guid = _bytes(answer.stdout)
        serial = re.search(r"^ *Product Serial *: *(.*)$", self._run("fru", "print", "0").stdout, re.MULTILINE)
        # Most BMCs send it as SMBIOS has it. IPMI's own order is the reverse of the UUID's.
        orders = [uuid.UUID(bytes_le=guid), uuid.UUID(bytes=guid[::-1])] if len(guid) == 16 else [""]
        readings = [Identity(str(each), serial[1] if serial else "") for each in orders]
        self.identity = next((each for each in readings if host and host.is_same(each)), readings[0])
        identity.position(host, [self.identity], account.address)
        said = self._must("chassis", "power", "status").split()[-1:]
        self.power = {"on": ON, "off": OFF}.get("".join(said), "unknown")

    def reset_types(self) -> list[str]:
        return list(WORDS)

    def reset(self, kind: str) -> None:
        words = ("chassis", "power", WORDS[kind])
        if not (result := self._run(*words)).ok:
            code = "power_cycle_failed" if TURNED_DOWN.search(result.stderr) else "bmc_unreachable"
            raise self._refusal(code, words, result)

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

    def _must(self, *words: str, verbose: bool = True) -> str:
        result = self._run(*words, verbose=verbose)
        if not result.ok:
            raise self._refusal("bmc_unreachable", words, result)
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
        # -R 1 sends each message once. An old BMC ignores the question for its ciphers, which costs every call -N.
        argv += ["-p", str(target.port or 623), "-L", "OPERATOR", "-R", "1", "-N", "2", *words]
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
