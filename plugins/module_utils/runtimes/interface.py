"""What each container runtime's file provides. It describes the runtime; `transaction.py` makes the change."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Optional

from ..basics import commands, files, systemd
from ..basics.findings import Finding
from ..containerd.journal import Journal
from ..host.workload import Workload

Files = Mapping[str, Optional[str]]
RELOAD, RESTART = "reload", "restart"


@dataclass(frozen=True)
class Request:
    runtimes: list[str] = field(default_factory=list)
    """The names of those to configure. The others are only listed."""
    restart: bool = True
    set_as_default: bool | None = None
    excused: list[str] = field(default_factory=list)
    strict: bool = False
    """Whether a runtime that cannot be configured fails the host."""


@dataclass(frozen=True)
class Plan:
    files: Files = field(default_factory=dict)
    """Each file as it should be, changed or not. None removes one."""
    needs: str = ""
    """RELOAD, which hurts nothing, or RESTART, if the running daemon lacks something. A stopped one needs nothing."""
    lacks: Callable[[], str] = str
    """Asks the daemon afterwards. It returns what is wrong, as in "it has no nvidia handler", or ""."""
    findings: list[Finding] = field(default_factory=list)
    meanwhile: Plan | None = None
    """The part that takes no restart, for as long as the restart has to wait."""
    notes: dict[str, Any] | None = None
    """What the journal is to remember once the change is made. None keeps what it has."""


class Runtime:
    """Its module has a function `find(workload)`, which returns one of these or None."""

    name = ""
    """Its row in `table.py`."""
    title = ""
    release = ""
    unit = ""
    patience = 60
    """The seconds that it may take to answer as planned."""
    writing_restarts = False
    """Whether it watches its files, and restarts when one is written."""

    def plan(self, request: Request, journal: Journal) -> Plan:
        """Change nothing, and start no daemon. The toolkit may be yet to come. Raise Refusal where there is no way."""
        raise NotImplementedError

    def plan_removal(self, journal: Journal) -> Plan:
        return Plan(journal.restorable())

    def plan_without_toolkit(self) -> Plan:
        """What it needs once the toolkit has gone. Raise Refusal if it cannot do without; that is asked beforehand."""
        return Plan()

    def findings(self) -> Iterable[Finding]:
        """Judge it for doctor.yml and the health gate, on a host that has the toolkit. All become warnings."""
        return ()

    def validate(self, edits: Files) -> None:
        """Raise Refusal if it would not accept these files, which are not written yet."""

    def shown(self, text: str) -> str:
        """Return a file's text as a diff may show it."""
        return text

    def harm_of_restart(self, workload: Workload) -> str:
        """Say how a restart would hurt running work, or return "" if it would not."""
        raise NotImplementedError

    def write(self, edits: Files) -> None:
        files.replace_all(edits)

    def reload(self) -> bool:
        return commands.run(["systemctl", "reload", self.unit]).ok

    def restart(self) -> bool:
        return systemd.restart(self.unit)

    def sparing_containers(self) -> AbstractContextManager[None]:
        """Surrounds a restart, and the restoring of the old files if it fails."""
        return nullcontext()

    def has_failed(self) -> bool:
        """Tell whether it is meant to run, and does not come up."""
        return bool(self.unit) and systemd.show(self.unit, "ActiveState")["ActiveState"] in ("failed", "activating")

    def complaint(self) -> str:
        """Return the line of its log that says why it did not take a change."""
        return systemd.log(self.unit)[-1]
