"""Updates with apt."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ..basics import commands, files
from ..basics.findings import Refusal, some
from ..packages import apt, apt_formats, trouble
from ..packages.apt_catalogue import download, fetching
from .model import Update

CONFIG = """\
Dir::State::lists "{0}/lists";
Dir::Cache "{0}/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::preferences "{0}/preferences";
APT::Sandbox::User "root";
APT::Get::AutomaticRemove "false";
APT::Install-Recommends "false";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
"""
READ_ONLY = "-oDebug::NoLocking=1"
UNPHASED = "-oAPT::Get::Always-Include-Phased-Updates=true"
# Debian and Ubuntu put the release into the name of each package of one kernel. apt reads this pattern too.
OF_ONE_KERNEL = "^linux-.*[0-9]+[.][0-9]+[.][0-9]+"
CHANGE = re.compile(r"^Inst (\S+) (?:\[(\S+)\] )?\((\S+)", re.MULTILINE)


def security_versions(sources: str, policies: str) -> dict[str, str]:
    """Read `apt-cache policy`, without and with names, for each package's newest upgrade in a security suite."""
    described = re.findall(r"^ *-?\d+ (\S.*)\n +release (.*)", sources, re.MULTILINE)
    secure = {index for index, release in described if re.search(r"\b[anl]=[^,]*-security(,|$)", release, re.I)}
    found = {}
    for name, table in re.findall(r"^(\S+):\n((?: .*\n?)*)", policies, re.MULTILINE):
        newer = table.partition(" *** ")[0]  # The table runs from the newest version down to the installed one.
        for version, priority, indexes in re.findall(r"^ {5}(\S+) (-?\d+).*\n((?: {6,}.*\n)*)", newer, re.MULTILINE):
            if int(priority) >= 0 and secure & {line.split(None, 1)[1] for line in indexes.splitlines()}:
                found[name] = version
                break
    return found


def preferences(versions: Mapping[str, str], barred: Iterable[str]) -> str:
    # The first pin that matches a version counts. Below 1000 none can cause a downgrade.
    pins = [(name, version, 990) for name, version in versions.items()] + [(name, "*", -1) for name in barred]
    return "".join(f"Package: {name}\nPin: version {each}\nPin-Priority: {rank}\n\n" for name, each, rank in pins)


def simulated(output: str) -> Update:
    changes = CHANGE.findall(output)
    return Update(
        {name: new for name, _old, new in changes},
        {name: old for name, old, _new in changes if old},
        apt_formats.transaction(output).removals,
    )


class AptUpdater:
    suffix = ".deb"

    def __init__(self, folder: Path) -> None:
        self._folder, self._config = folder, f"--config-file={folder}/apt.conf"
        self._manager = apt.Apt()

    def refresh(self) -> str:
        for name in ("lists/partial", "cache/archives/partial"):
            files.make_folder(self._folder / name)
        files.replace(self._folder / "apt.conf", CONFIG.format(self._folder))
        self._pin({}, ())
        result = fetching(["apt-get", self._config, "update"], timeout=900)
        if cause := trouble.of_host(result.output, "apt-get update"):
            raise Refusal.of(cause)
        failed = not result.ok or re.search("^Err:", result.output, re.MULTILINE)
        return apt_formats.errors(result.output) if failed else ""

    def installed(self) -> dict[str, str]:
        return {name: each.version for name, each in self._manager.installed().items() if each.complete}

    def upgrades(self, security: bool, phased: bool) -> dict[str, str]:
        self._pin({}, ())
        found = self._simulate(*([] if phased else [UNPHASED]), "dist-upgrade")
        if not security or not found.before:
            return {name: found.packages[name] for name in found.before}
        policy = ["apt-cache", self._config, "policy"]
        return security_versions(commands.must(policy, 300), commands.must([*policy, *found.before], 300))

    def owners(self, paths: Sequence[str]) -> list[str]:
        return re.findall(r"^([^\s:,]+)(?::\w+)?: /", commands.run(["dpkg-query", "--search", *paths]).stdout, re.M)

    def kernel_packages(self, release: str, like: str) -> dict[str, str]:
        installed = self.installed()
        others = [name.replace(like, release) for name in installed if name.endswith(f"-{like}")]
        images = [] if any(self.release_of(name, "") for name in others) else [f"linux-image-{release}"]
        return dict.fromkeys([name for name in (*images, *others) if name not in installed], "")

    def release_of(self, name: str, version: str) -> str:
        found = re.fullmatch(r"linux-image-(?:unsigned-)?(\d+\.\d+.*?)(?:-unsigned)?", name)
        return found[1] if found and not name.endswith("-dbg") else ""

    def is_part_of_kernel(self, name: str, version: str, release: str = "") -> bool:
        # Shared headers have the release without its flavour.
        number = re.sub(r"(-[a-z][\w]*)+$", "", release)
        return bool(re.match(OF_ONE_KERNEL, name)) and (not release or f"-{number}-" in f"{name}-")

    def resolve(
        self, wanted: Mapping[str, str], versions: Mapping[str, str], still: Collection[str], kernels: bool
    ) -> Update:
        installed, upgrades = self.installed(), self.upgrades(security=False, phased=False)
        adding = self._on_offer([name for name in wanted if name not in installed])
        exact = {name: version for name, version in {**versions, **wanted}.items() if version}
        exact = {name: version for name, version in exact.items() if name in wanted or name not in installed}
        exact = {name: version for name, version in exact.items() if kernels or not re.match(OF_ONE_KERNEL, name)}
        self._pin(exact, [*upgrades, *still, *([] if kernels else [f"/{OF_ONE_KERNEL}/"])])
        # Unlike `install`, this keeps back what cannot go, and removes nothing.
        moving = self._simulate(UNPHASED, "upgrade", "--with-new-pkgs").before if wanted.keys() & installed else {}
        self._pin({**exact, **{name: version for name, version in versions.items() if name not in installed}}, ())
        names = [f"{name}={exact[name]}" if name in exact else name for name in (*moving, *adding)]
        return self._simulate("install", "--no-remove", *names) if names else Update()

    def download(self, update: Update) -> None:
        self._pin(update.packages, ())
        # Of a mirror that is a local folder, apt only links the indexes, and `install --download-only` copies nothing.
        for link in filter(Path.is_symlink, list((self._folder / "lists").iterdir())):
            content = link.read_bytes()
            link.unlink()
            link.write_bytes(content)
        download(update.packages, self._folder / "cache/archives", [self._config, READ_ONLY])

    def check(self, update: Update) -> None:
        found = self._simulate(*self._install(update, update.packages))
        if others := [name for name, version in found.packages.items() if update.packages.get(name) != version]:
            raise Refusal("package_conflict", f"The update would now also change {some(others)}.")

    def install(self, update: Update, packages: Mapping[str, str]) -> None:
        apt.finish_interrupted()
        self.check(update)
        apt.transact([self._config, "--no-download", *self._install(update, packages)])
        if update.named and (image := [name for name in packages if self.release_of(name, "")]):
            commands.must(["apt-mark", "manual", *image])

    def remove(self, packages: Mapping[str, str]) -> None:
        argv = [self._config, "--yes", "purge", *packages]
        apt_formats.transaction(self._run("--simulate", *argv[1:])).refuse_removals_beyond(packages)
        apt.transact(argv)

    def _on_offer(self, names: list[str]) -> list[str]:
        """apt takes a name that it does not know for a pattern, which could match other kernels."""
        listing = commands.must(["apt-cache", self._config, "policy", *names], 300) if names else ""
        return [name for name in re.findall(r"^(\S+):\n.*\n +Candidate: \d", listing, re.MULTILINE) if name in names]

    def _install(self, update: Update, packages: Mapping[str, str]) -> list[str]:
        """Name no package that someone else has moved meanwhile, since that could take it back."""
        now = self.installed()
        due = [name for name in packages if now.get(name) in (None, update.before.get(name))]
        # With --mark-auto, `apt autoremove` can take an old kernel away in its time.
        return ["install", "--yes", "--no-remove", "--mark-auto", *(f"{name}={packages[name]}" for name in due)]

    def _pin(self, versions: Mapping[str, str], barred: Iterable[str]) -> None:
        own = files.read("/etc/apt/preferences") or ""
        files.replace(self._folder / "preferences", preferences(versions, barred) + own)

    def _simulate(self, *arguments: str) -> Update:
        return simulated(self._run("--simulate", *arguments))

    def _run(self, *arguments: str) -> str:
        result = commands.run(["apt-get", self._config, READ_ONLY, *arguments], timeout=600)
        if not result.ok:
            raise trouble.refusal(result.output, "apt-get", "package_conflict", apt_formats.errors(result.output))
        return result.stdout
