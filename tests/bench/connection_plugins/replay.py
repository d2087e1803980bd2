"""A connection to no host. It answers every module with one recorded survey, under each host's own identity.

It keeps a host's requests and its operation in REPLAY_STATE. A file HOST.idle or all.idle there ends the host's job,
and the file `taken` appears when the first host is taken for its maintenance.
"""

import ast
import json
import os
import re
import uuid
from pathlib import Path

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = "name: replay\nshort_description: Replay a recorded survey\ndescription: For the benchmark.\n"


PARAMETERS = re.compile(rb"""(?:params=|ANSIBALLZ_PARAMS = )('\{"ANSIBLE_MODULE_ARGS.*'),?$""", re.MULTILINE)


class Connection(ConnectionBase):
    transport = "replay"
    has_pipelining = always_pipeline_modules = True

    def _connect(self):
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        identity = str(uuid.uuid5(uuid.NAMESPACE_DNS, self._play_context.remote_addr))
        answer = json.loads(Path(os.environ["REPLAY"]).read_text().replace("IDENTITY", identity))
        folder, name = Path(os.environ["REPLAY_STATE"]), self._play_context.remote_addr
        stored, status = folder / f"{name}.json", answer["host_status"]
        status |= json.loads(stored.read_text()) if stored.exists() else {}
        if (folder / f"{name}.idle").exists() or (folder / "all.idle").exists():
            answer["host"]["workload"] |= {"gpu_jobs": [], "loose_gpu_pids": [], "details": {}}
        asked = json.loads(ast.literal_eval(PARAMETERS.search(in_data)[1].decode()))["ANSIBLE_MODULE_ARGS"]
        if given := asked.get("arguments"):
            added = given.get("add") or filter(None, [given.get("request")])
            status["queue"]["requests"] += added
            status["pool"] = given.get("pool", status["pool"])
            status["operation"] = given["new"] if asked["task"] == "store" else status["operation"]
            stored.write_text(json.dumps({key: status[key] for key in ("queue", "pool", "operation")}))
        if status["operation"] and status["operation"]["phase"] != "waiting":
            (folder / "taken").touch()
        return 0, json.dumps(answer["health"] if "link_severity" in asked else answer).encode(), b""

    def put_file(self, in_path, out_path):
        raise NotImplementedError

    def fetch_file(self, in_path, out_path):
        raise NotImplementedError

    def close(self):
        pass
