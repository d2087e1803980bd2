"""A refusal by the API is lasting, unless the server is only starting."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster import credentials
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import Cluster
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import Settings


@pytest.mark.parametrize(("readiness", "code"), [(200, "cluster_refused"), (500, "cluster_unreachable")])
def test_a_forbidden_request(readiness, code, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(readiness if self.path == "/readyz" else 403)
            self.end_headers()
            self.wfile.write(f'{{"message": "seen {self.headers["Authorization"]}"}}'.encode())

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {"K8S_AUTH_HOST": f"http://127.0.0.1:{server.server_port}", "K8S_AUTH_API_KEY": "token"}
        with pytest.raises(Refusal, match=f"(?s){code}.*seen Bearer token"):
            Cluster(credentials.named_by(Settings({}, None), environment)).get("/api/v1/nodes")
        server.shutdown()
