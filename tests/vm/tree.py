"""Root file systems as stacks of cached layers, in which Debian's programs run at the machine's own speed."""

from __future__ import annotations

import fcntl
import hashlib
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.shell import AS_ROOT, CACHE, CHECKOUT, LabError, run, say

IMAGE = Path(__file__).resolve().parent / "image"
LAYERS = CACHE / "vm"
ROOT_UUID = "6d1c6c0e-3b7a-4f0e-9a55-0c5f2f6d7a01"
# GRUB's probes would describe this machine's disks.
PROBES = {"grub-probe": "usr/sbin", "grub-mkrelpath": "usr/bin"}
STUBS = "/mnt/tests/vm/image/chroot"
VARIABLES = (
    f"PATH={STUBS}:/usr/sbin:/usr/bin APT_CONFIG={STUBS}/apt.conf HOME=/root LC_ALL=C.UTF-8 "
    f"DEBIAN_FRONTEND=noninteractive ROOT_UUID={ROOT_UUID}"
)


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Parts that run side by side share the cache."""
    LAYERS.mkdir(parents=True, exist_ok=True)
    with (LAYERS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, inputs: Sequence[str | Path], build: Callable[[Path], object]) -> Path:
    """Return the folder that `build` fills from these texts and files, calling it only if they are new."""
    parts = [each.read_bytes() if isinstance(each, Path) else each.encode() for each in inputs]
    folder = LAYERS / f"{name}-{hashlib.sha256(b'|'.join(parts)).hexdigest()[:12]}"
    with locked(folder.name):
        if not folder.exists():
            say(f"building the virtual machine's layer {name}")
            partial = folder.with_suffix(".partial")
            run(*AS_ROOT, "rm", "-rf", "--one-file-system", partial)
            build(partial)
            partial.rename(folder)
    return folder


@dataclass(frozen=True)
class Image:
    """A root file system that never changes. The top layer comes first."""

    layers: tuple[Path, ...]

    def extend(self, name: str, script: str, inputs: Sequence[Path] = (), online: bool = False) -> Image:
        """Return this image after the script, cached. `inputs` are the checkout's files that the script reads."""

        def build(upper: Path) -> None:
            with self.scratch() as tree:
                tree.sh(script, online=online)
                run(*AS_ROOT, "mv", tree.folder / "upper", upper)

        return Image((cached(name, [self.layers[0].name, script, *inputs], build), *self.layers))

    @contextmanager
    def scratch(self) -> Iterator[Tree]:
        """Give a copy to change. It costs nothing to make."""
        folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=LAYERS))
        try:
            for name in ("upper", "work", "root"):
                (folder / name).mkdir(mode=0o755)
            yield Tree(self, folder)
        finally:
            run(*AS_ROOT, "rm", "-rf", "--one-file-system", folder)


@dataclass(frozen=True)
class Tree:
    """A root file system that is mounted only while a command runs, so a killed test leaves no mount behind."""

    image: Image
    folder: Path

    def outside(self, script: str, stdin: bytes = b"", online: bool = False) -> bytes:
        """Run this machine's programs as root, with the tree as the working directory."""
        lower = ":".join(map(str, self.image.layers))
        options = shlex.quote(f"lowerdir={lower},upperdir={self.folder}/upper,workdir={self.folder}/work")
        root = shlex.quote(str(self.folder / "root"))
        apart = ["unshare", "--mount", "--pid", "--kill-child", *([] if online else ["--net"])]
        mounted = f"mount -t overlay -o {options} overlay {root}\ncd {root}\n{script}"
        done = subprocess.run([*AS_ROOT, *apart, "sh", "-ec", mounted], input=stdin, capture_output=True, check=False)
        if done.returncode:
            said = (done.stdout + done.stderr)[-4000:].decode(errors="replace")
            raise LabError(f"{script[-400:]}\nexited {done.returncode}:\n{said}")
        return done.stdout

    def sh(self, script: str, stdin: bytes = b"", online: bool = False) -> str:
        """Run a script in a chroot, which has the checkout at /mnt, and no /sys."""
        mounts = ["mount -t proc -o ro proc proc", f"mount --bind -o ro {shlex.quote(str(CHECKOUT))} mnt"]
        mounts += [f"mount --bind .{STUBS}/{name} {at}/{name}" for name, at in PROBES.items()]
        # No package's script may load a module into this machine's kernel.
        enter = f"setpriv --bounding-set=-sys_module,-sys_boot chroot . env -i {VARIABLES}"
        return (
            self.outside("\n".join([*mounts, f"{enter} sh -ec {shlex.quote(script)}"]), stdin, online).decode().strip()
        )

    def read(self, path: str) -> bytes:
        return self.outside(f"chroot . cat {shlex.quote(path)}")

    def write(self, files: Mapping[str, str | bytes]) -> None:
        for path, content in files.items():
            self.sh(*writing(path, content))


def writing(path: str, content: str | bytes) -> tuple[str, bytes]:
    """Return the script that writes a file, and its input. A content that starts with "#!" makes a program."""
    data = content.encode() if isinstance(content, str) else content
    return (
        f"install -D -m {755 if data.startswith(b'#!') else 644} /dev/null {(name := shlex.quote(path))}; cat >{name}",
        data,
    )
