"""A connection to no host. It answers every module with one recorded survey, under each host's own identity."""

import os
import uuid
from pathlib import Path

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = "name: replay\nshort_description: Replay a recorded survey\ndescription: For the benchmark.\n"


class Connection(ConnectionBase):
    transport = "replay"
    has_pipelining = always_pipeline_modules = True

    def _connect(self):
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        identity = str(uuid.uuid5(uuid.NAMESPACE_DNS, self._play_context.remote_addr))
        return 0, Path(os.environ["REPLAY"]).read_text().replace("IDENTITY", identity).encode(), b""

    def put_file(self, in_path, out_path):
        raise NotImplementedError

    def fetch_file(self, in_path, out_path):
        raise NotImplementedError

    def close(self):
        pass
