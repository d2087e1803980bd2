"""Switching Docker's live-restore on for one restart, and then back to what the user had.

The old daemon must have it when it stops, and the new one when it starts; either would otherwise stop every container.
"""

from __future__ import annotations

from ..basics import commands, files, record
from ..containerd import journal
from . import daemon_json, dockerd
from .transaction import wait_while

KEY = "live-restore"
PATIENCE = 20


class LiveRestore:
    def __init__(self, daemon: dockerd.Daemon) -> None:
        self._daemon = daemon
        self._root = str(record.PATH.parent / "runtimes" / "docker-live-restore")
        self._former = journal.read(self._root).notes
        """The user's value. It is stored, so that the run after a killed one can put it back."""
        self._text = files.read(daemon.path)

    @property
    def is_borrowed(self) -> bool:
        return bool(self._former)

    def users(self, text: str | None) -> str | None:
        """Return the file with the user's own value."""
        return daemon_json.edited(text, self._former) if self._former else text

    def write(self, text: str | None) -> None:
        self._text = text
        files.replace_all({self._daemon.path: daemon_json.edited(text, {KEY: True}) if self._former else text})

    def borrow(self) -> bool:
        """Tell whether a restart may follow."""
        info, own = self._daemon.info(), daemon_json.parse(self._text).get(KEY)
        if self._daemon.flag(f"--{KEY}") or (info and dockerd.is_in_swarm(info)):
            return True  # The key would keep it from starting. Such a daemon is restarted only when that is harmless.
        if not own and not self._former and info:
            self._former = {KEY: own}
            journal.write(self._root, journal.Journal(notes=self._former))
        self.write(self._text)
        return not info or bool(info.get("LiveRestoreEnabled")) or self._reload_until(True)

    def give_back(self) -> bool:
        """A daemon that is down keeps it, or its next start would stop the containers."""
        if not self._former or not self._daemon.info():
            return not self._former
        text = self.users(self._text)
        files.replace(self._daemon.path, daemon_json.edited(text, {KEY: False}))  # A reload ignores an absent key.
        is_off = self._reload_until(False)
        files.replace(self._daemon.path, text)
        journal.remove(self._root)
        self._former = {}
        return is_off

    def _reload_until(self, wanted: bool) -> bool:
        def differs() -> str:
            return "" if (self._daemon.info() or {}).get("LiveRestoreEnabled") == wanted else KEY

        return commands.run(["systemctl", "reload", dockerd.UNIT]).ok and not wait_while(differs, PATIENCE)
