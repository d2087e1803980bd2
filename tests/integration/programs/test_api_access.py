"""Logging in and listing with the real client, against small servers on loopback."""

import base64
import json
import os
import ssl
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import Refusal
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.api import ApiError, Cluster
from ansible_collections.baremetal.gpu.plugins.plugin_utils.cluster.credentials import Credentials

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork", "ignore:Unverified HTTPS")
ANONYMOUS = 403, {"message": 'nodes is forbidden: User "system:anonymous" cannot list resource "nodes"'}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.route, self.fields = url.path, dict(parse_qsl(url.query or body))
        status, answer = (200, "ok") if url.path == "/readyz" else self.server.answer(self)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *_args):
        pass


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ExitStack() as stack:

        def start(answer, tls=None):
            server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
            server.answer = answer
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"

        yield start


@pytest.fixture
def kubeconfig(tmp_path):
    def write(server, user=None, **cluster):
        config = {
            "clusters": [{"name": "c", "cluster": {"server": server, **cluster}}],
            "users": [{"name": "u", "user": user or {}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
        return Credentials(str(tmp_path / "kubeconfig"))

    return write


def in_workers(count, work):
    """Ansible's workers are forks that end without running exit handlers."""
    children = []
    for _each in range(count):
        if not (child := os.fork()):
            try:
                os._exit(0 if work() else 1)
            finally:
                os._exit(2)
        children.append(child)
    return [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
    for name in ("ours", "other"):
        names = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run([*command.split(), *names], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def mutual(serve, keys, kubeconfig):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=keys / "ours.crt")
    tls.load_cert_chain(keys / "ours.crt", keys / "ours.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    server = serve(lambda _request: (200, {"kind": "Node"}), tls)

    def credentials(key="ours.key", authority="ours.crt", **cluster):
        data = {path.name: base64.b64encode(path.read_bytes()).decode() for path in keys.iterdir()}
        user = {"client-certificate-data": data["ours.crt"], "client-key-data": data[key]}
        return kubeconfig(server, user, **{"certificate-authority-data": data[authority]}, **cluster)

    return credentials


def test_an_embedded_key_serves_every_connection_and_is_left_in_no_file(mutual, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    credentials = mutual()

    def work():
        return all(cluster.get("/node") and cluster.get("/node") for cluster in map(Cluster, [credentials] * 2))

    assert in_workers(2, work) == [0, 0]
    with pytest.raises(Refusal, match="KEY_VALUES_MISMATCH"):
        Cluster(mutual(key="other.key")).get("/node")
    assert list((tmp_path / "scratch").iterdir()) == []


@pytest.mark.parametrize("wrong", [{"authority": "other.crt"}, {"tls-server-name": "another.example.com"}])
def test_the_server_is_verified_unless_the_kubeconfig_says_otherwise(mutual, wrong):
    with pytest.raises(Refusal, match="certificate verify failed"):
        Cluster(mutual(**wrong)).get("/node")
    assert Cluster(mutual(**wrong, **{"insecure-skip-tls-verify": True})).get("/node") == {"kind": "Node"}


def plugin(*command):
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command[0], "args": [*command[1:]]}}


@pytest.mark.parametrize("answer", [ANONYMOUS, (401, {"message": "Unauthorized"})])
@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["sh", "-c", "echo The SSO session has expired >&2; exit 1"], "The SSO session has expired"),
        (["kubelogin-missing"], "No such file or directory: 'kubelogin-missing'"),
    ],
)
def test_a_failing_login_plugin_is_the_cause(serve, kubeconfig, command, words, answer):
    with pytest.raises(Refusal, match=f"login plugin.*{words}") as refusal:
        Cluster(kubeconfig(serve(lambda _request: answer), plugin(*command))).get("/nodes")
    assert "anonymous" not in str(refusal.value)


def test_a_login_plugin_that_works_is_not_blamed(serve, kubeconfig):
    granted = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "t"}}
    server = serve(lambda request: (403, {"message": f"{request.headers['Authorization']} may not"}))
    with pytest.raises(Refusal, match=r"(?s)cluster_refused.*Bearer t may not"):
        Cluster(kubeconfig(server, plugin("echo", json.dumps(granted)))).get("/nodes")


def id_token(expires):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expires}).encode()).decode().rstrip('=')}.sig"


@pytest.fixture
def oidc(serve, kubeconfig, monkeypatch):
    """Like Dex, this provider takes each refresh token once."""
    monkeypatch.setenv("OAUTHLIB_INSECURE_TRANSPORT", "1")
    valid, fresh = ["refresh-0"], id_token(int(time.time()) + 3600)

    def answer(request):
        if request.route.endswith("openid-configuration"):
            return 200, {"token_endpoint": f"{server}/token"}
        if request.route != "/token":
            return (200, {"kind": "Node"}) if request.headers["Authorization"] == f"Bearer {fresh}" else ANONYMOUS
        if request.fields["refresh_token"] != valid[-1]:
            return 400, {"error": "invalid_grant", "error_description": "Refresh token has already been claimed."}
        valid.append(f"refresh-{len(valid)}")
        return 200, {"access_token": "a", "token_type": "bearer", "id_token": fresh, "refresh_token": valid[-1]}

    server = serve(answer)
    config = {"client-id": "i", "client-secret": "s", "idp-issuer-url": server, "id-token": id_token(1)}
    return lambda token: kubeconfig(
        server, {"auth-provider": {"name": "oidc", "config": {**config, "refresh-token": token}}}
    )


def test_workers_share_one_refresh_and_the_rotated_token_is_saved(oidc, tmp_path):
    credentials = oidc("refresh-0")
    assert in_workers(4, lambda: Cluster(credentials).get("/node")) == [0] * 4
    saved = yaml.safe_load((tmp_path / "kubeconfig").read_text())
    assert saved["users"][0]["user"]["auth-provider"]["config"]["refresh-token"] == "refresh-1"


def test_a_spent_refresh_token_is_the_cause(oidc):
    with pytest.raises(Refusal, match=r"identity provider.*already been claimed"):
        Cluster(oidc("spent")).get("/node")


def test_a_throttled_request_is_repeated_but_not_for_ever_and_never_an_eviction(serve, kubeconfig, monkeypatch):
    asked, naps = Counter(), []
    monkeypatch.setattr(time, "sleep", naps.append)

    def answer(request):
        asked[request.route] += 1
        passes = request.route in ("/read", "/write") and asked[request.route] > 5
        return (200, {"kind": "Node"}) if passes else (429, {"message": "Too many requests"})

    cluster = Cluster(kubeconfig(serve(answer)))
    assert cluster.get("/read") == cluster.patch("/write", {}) == {"kind": "Node"}
    assert len(naps) == 10
    assert min(naps) >= 1
    with pytest.raises(ApiError, match=r"(?s)cluster_unreachable.*Too many requests"):
        cluster.get("/never")
    with pytest.raises(ApiError, match="429"):
        cluster.create("/api/v1/namespaces/a/pods/b/eviction", {})
    assert asked["/api/v1/namespaces/a/pods/b/eviction"] == 1


def listing(expiries):
    def answer(request):
        page = int(request.fields.get("continue", 0))
        if page and next(expiries, False):
            return 410, {"reason": "Expired", "message": "The provided continue parameter is too old"}
        items = [{"metadata": {"namespace": f"n{page}", "name": "pod"}}]
        return 200, {"items": items, "metadata": {"continue": str(page + 1)} if page < 2 else {}}

    return answer


def test_a_list_whose_pages_expire_starts_again_and_repeats_nothing(serve, kubeconfig):
    cluster = Cluster(kubeconfig(serve(listing(iter([False, True])))))
    assert [each["metadata"]["namespace"] for each in cluster.items("/pods")] == ["n0", "n1", "n2"]


def test_pages_that_keep_expiring_are_no_lasting_refusal(serve, kubeconfig):
    with pytest.raises(Refusal, match="cluster_unreachable"):
        list(Cluster(kubeconfig(serve(listing(iter([True] * 99))))).items("/pods"))
