"""The AWX example, run with the real awx.awx modules against an API that only stores, and the image's definition."""

import copy
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml
from ansible_collections.baremetal.gpu.plugins.plugin_utils.power import access
from ansible_collections.baremetal.gpu.plugins.plugin_utils.settings.variables import ACTIONS, VARIABLES, Settings
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

ROOT = Path(__file__).resolve().parents[3]
PLAYBOOKS = {"site", "plan", "doctor", "reboot", "reconcile", "rollout", "rollback", "control", "uninstall", "verify"}
PLAYBOOKS |= {"status", "support_bundle"}
SETTINGS = {
    "gpu_awx_scm_url": "https://git.example.com/gpu.git",
    "gpu_awx_image": "images.example.com/gpu:1",
    "gpu_awx_inventory": "Fleet",
    "gpu_awx_credentials": ["SSH"],
}


class Store:
    """As much of AWX's API as the modules need to create, find, compare and link objects."""

    def __init__(self):
        self.objects, self.parts = [], {}
        for kind, name in [("organizations", "Default"), ("inventories", "Fleet"), ("credentials", "SSH")]:
            self.add(kind, {"name": name})

    def of(self, kind):
        kind = kind.replace("unified_job_templates", "job_templates")
        return [each for each in self.objects if each["url"].split("/")[3] == kind]

    def add(self, kind, fields):
        url = f"/api/v2/{kind}/{len(self.objects) + 1}/"
        extras = {"related": {"survey_spec": f"{url}survey_spec/"}, "summary_fields": {}, "scm_revision": ""}
        self.objects.append({**fields, **extras, "id": len(self.objects) + 1, "url": url, "type": kind[:-1]})
        # AWX fills this in.
        for field in fields.get("inputs", {}).get("fields", []):
            field.setdefault("type", "string")
        return self.objects[-1]

    def answer(self, method, path, query, body):
        match method, *path.strip("/").split("/")[2:]:
            case "GET", kind:
                return 200, page([each for each in self.of(kind) if all(str(each[k]) == v for k, v in query)])
            case "POST", kind:
                return 201, self.add(kind, body)
            case _, _, number:
                self.objects[int(number) - 1].update(body)
                return 200, self.objects[int(number) - 1]
            case "GET", _, _, "survey_spec":
                return 200, self.parts.get(path, {})
            case "POST", _, _, "survey_spec":
                self.parts[path] = body
                return 200, {}
            case "POST", _, number, "create_approval_template":
                approval = self.add("workflow_approval_templates", body)
                self.objects[int(number) - 1]["related"]["unified_job_template"] = approval["url"]
                return 201, approval
            case ("GET", "job_templates", _, "credentials") | ("GET", "workflow_job_template_nodes", _, _):
                return 200, page(self.parts.get(path, []))
            case ("POST", "job_templates", _, "credentials") | ("POST", "workflow_job_template_nodes", _, _):
                self.parts.setdefault(path, []).append(body)
                return 204, None
        return 404, {}

    def name_of(self, number):
        return self.objects[number - 1].get("identifier") or self.objects[number - 1]["name"]

    def survey(self, template):
        return self.parts[template["related"]["survey_spec"]]


def page(results):
    return {"count": len(results), "results": results, "next": None}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        # The gateway of Ansible Automation Platform moves every path, also those in the answers.
        root = f"{self.server.prefix}v2/"
        path = url.path.replace(root, "/api/v2/") if url.path.startswith(root) else "/"
        status, answer = self.server.store.answer(self.command, path, parse_qsl(url.query), body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if answer is None else json.dumps(answer).replace("/api/v2/", root).encode())

    do_GET = do_POST = do_PATCH = respond


def run(program, *arguments, **environment):
    command = [Path(sys.executable).with_name(program), *arguments]
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", **environment}
    return subprocess.run(command, cwd=ROOT, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.fixture(scope="module")
def configure(tmp_path_factory):
    home = str(tmp_path_factory.mktemp("home"))

    def against(store, settings, prefix="/api/"):
        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            server.store, server.prefix = store, prefix
            threading.Thread(target=server.serve_forever, daemon=True).start()
            access = {"CONTROLLER_HOST": f"http://127.0.0.1:{server.server_port}", "CONTROLLER_OAUTH_TOKEN": "token"}
            if prefix != "/api/":
                access["CONTROLLER_OPTIONAL_API_URLPATTERN_PREFIX"] = prefix
            try:
                return run(
                    "ansible-playbook", "examples/awx/configure.yml", "-e", json.dumps(settings), HOME=home, **access
                )
            finally:
                server.shutdown()

    return against


@pytest.fixture(scope="module")
def awx(configure):
    store = Store()
    result = configure(store, SETTINGS)
    assert result.returncode == 0, result.stdout + result.stderr
    return store


def test_a_second_run_changes_nothing_also_through_a_gateway(awx, configure):
    before = copy.deepcopy(vars(awx))
    result = configure(awx, SETTINGS, "/api/controller/")
    assert re.search(r"changed=0 .*failed=0", result.stdout), result.stdout
    assert vars(awx) == before


def test_a_missing_setting_is_named_before_anything_is_made(configure):
    store = Store()
    result = configure(store, {name: value for name, value in SETTINGS.items() if name != "gpu_awx_inventory"})
    assert "missing required arguments: gpu_awx_inventory" in result.stdout
    assert store.objects == Store().objects


def test_every_playbook_has_a_template_and_awx_can_find_it(awx):
    playbooks = {each["playbook"] for each in awx.of("job_templates")}
    assert playbooks == {f"{name}.yml" for name in PLAYBOOKS}
    # AWX offers the files that have such a line.
    line = re.compile(r"^[ -]*(hosts|(ansible\.builtin\.)?import_playbook):", re.MULTILINE)
    assert {path.name for path in ROOT.glob("*.yml") if line.search(path.read_text())} == playbooks


def questions(awx):
    surveys = [awx.survey(each) for each in awx.of("job_templates") + awx.of("workflow_job_templates")]
    return surveys, [question for survey in surveys for question in survey["spec"]]


def test_surveys_have_the_form_that_awx_demands_and_hide_no_inventory_value(awx):
    surveys, asked = questions(awx)
    for survey in surveys:
        variables = [each["variable"] for each in survey["spec"]]
        assert (survey["name"], survey["description"], variables[0]) == ("", "", "gpu_hosts")
        assert len(variables) == len(set(variables))
    for question in asked:
        assert question["type"] == ("multiplechoice" if "choices" in question else "text")
        assert all(isinstance(each, str) for each in [question["question_name"], *question.get("choices", [])])
        assert question["required"] is (question["variable"] == "baremetal_gpu_action")
        assert "default" not in question


def test_every_answer_on_offer_is_one_that_the_collection_reads(awx):
    choices = {each["variable"]: each.get("choices", []) for each in questions(awx)[1]}
    assert choices.keys() - VARIABLES.keys() <= {"gpu_hosts"}
    assert set(choices["baremetal_gpu_action"]) == set(ACTIONS)
    for name, offered in choices.items():
        assert [str(VARIABLES[name].parse(name, each)).lower() for each in offered] == offered


def test_credentials_reach_the_collections_variables(awx):
    sandbox, injected = ImmutableSandboxedEnvironment(undefined=StrictUndefined), {}
    for each in awx.of("credential_types"):
        fields = each["inputs"]["fields"]
        values = {field["id"]: ("secret " if field.get("secret") else "") + field["id"] for field in fields}
        # An optional field that is left empty would inject a blank.
        assert each["inputs"]["required"] == list(values)
        templates = {name: text for part in each["injectors"].values() for name, text in part.items()}
        for name, template in templates.items():
            injected[name] = sandbox.from_string(template).render(values, tower={"filename": "/runner/env/file"})
    assert injected.pop("template") == "secret kubeconfig"
    bmc = Settings({"gpu_maintenance_bmc_address": "bmc.example.com"}, None)
    login = access.named_by(bmc, {name: injected.pop(name) for name in list(injected) if name.isupper()})
    assert (login.username, login.password) == ("username", "secret password")
    assert injected == {
        "baremetal_gpu_kubeconfig": "/runner/env/file",
        "nvidia_driver_username": "username",
        "nvidia_driver_password": "secret password",
        "nvidia_toolkit_username": "username",
        "nvidia_toolkit_password": "secret password",
    }
    assert injected.keys() < VARIABLES.keys()


def test_a_rollout_follows_only_an_approved_plan(awx):
    nodes = {each["identifier"]: each for each in awx.of("workflow_job_template_nodes")}
    links = [
        (name, path.split("/")[-2], awx.name_of(child["id"]))
        for name, node in nodes.items()
        for path, children in awx.parts.items()
        if path.startswith(node["url"])
        for child in children
    ]
    assert sorted(links) == [
        ("approval", "success_nodes", "rollout"),
        ("plan", "success_nodes", "approval"),
        ("rollout", "success_nodes", "doctor"),
    ]
    assert "workflow_approval_templates" in nodes.pop("approval")["related"]["unified_job_template"]
    assert [awx.name_of(node["unified_job_template"]) for node in nodes.values()] == [f"GPU {name}" for name in nodes]


def test_reconcile_is_scheduled(awx):
    (schedule,) = awx.of("schedules")
    assert awx.name_of(schedule["unified_job_template"]) == "GPU reconcile"
    assert re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:FREQ=MINUTELY;INTERVAL=15", schedule["rrule"])
    assert not schedule.get("extra_data")


def test_repair_on_the_schedule_is_an_opt_in_that_its_survey_allows(awx, configure):
    store = copy.deepcopy(awx)
    assert configure(store, SETTINGS | {"gpu_awx_repair": True}).returncode == 0
    (schedule,) = store.of("schedules")
    asked = store.survey(store.objects[schedule["unified_job_template"] - 1])["spec"]
    assert schedule["extra_data"] == {"gpu_maintenance_repair": "true"}
    assert "true" in next(each["choices"] for each in asked if each["variable"] == "gpu_maintenance_repair")


def test_ansible_builder_accepts_the_execution_environment(tmp_path):
    result = run("ansible-builder", "create", "--context", tmp_path, "--output-filename", "Containerfile")
    assert result.returncode == 0, result.stdout + result.stderr
    assert (tmp_path / "_build/requirements.txt").read_text() == (ROOT / "requirements.txt").read_text()
    assert "helm version" in (tmp_path / "Containerfile").read_text()


def test_ansible_builder_finds_the_collections_requirements():
    found = yaml.safe_load(run("ansible-builder", "introspect", "collections").stdout)["python"]
    assert {re.match(r"\w+", each)[0] for each in found} >= {"kubernetes", "redfish", "tomlkit"}
