"""A /proc, /sys and /run made of plain files, for what a test cannot start for real."""

from ansible_collections.baremetal.gpu.plugins.module_utils.host import workload


class ProcTree:
    def __init__(self, root):
        self.root, self.proc = root, root / "proc"
        self._last_pid = 100

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def start(self, executable, *arguments, name="", cgroup="/user.slice", holds=(), parent=1, uid=0, environ=()):
        pid = self._last_pid = self._last_pid + 1
        files = {
            "comm": (name or executable.rpartition("/")[2])[:15] + "\n",
            "cmdline": "".join(f"{word}\0" for word in (executable, *arguments)),
            "environ": "".join(f"{each}\0" for each in environ),
            "cgroup": f"0::{cgroup}\n",
            "status": f"PPid:\t{parent}\nUid:\t{uid}\t0\t0\t0\nNSpid:\t{pid}\n",
        }
        for file_name, text in files.items():
            self.write(f"proc/{pid}/{file_name}", text)
        (self.proc / f"{pid}/exe").symlink_to(executable)
        (self.proc / f"{pid}/fd").mkdir()
        for descriptor, path in enumerate(holds, 3):
            (self.proc / f"{pid}/fd/{descriptor}").symlink_to(path)
            # On a mount that nothing lists, so that this machine's own devices have no say.
            self.write(f"proc/{pid}/fdinfo/{descriptor}", "pos:\t0\nflags:\t02\nmnt_id:\t999\n")
        return pid

    def inhibit(self, number, pid, what="shutdown:sleep:idle", mode="block", who="backup", why="Copying"):
        """As inhibitor_save in systemd's src/login/logind-inhibit.c writes it."""
        text = f"# This is private data. Do not parse.\nWHAT={what}\nMODE={mode}\nUID=0\nPID={pid}\n"
        fifo = f"FIFO=/run/systemd/inhibit/{number}.ref\n"
        self.write(f"run/systemd/inhibit/{number}", f"{text}WHO={who}\nWHY={why}\n{fifo}")

    def observe(self):
        return workload.observe(self.proc)
