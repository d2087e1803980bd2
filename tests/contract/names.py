"""The public names of the checkout that is being imported, as one flat table."""

import ast
import inspect
import re
from pathlib import Path

import yaml
from ansible_collections.baremetal.gpu.plugins.doc_fragments import common
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.finding_table import TABLE
from lab import cluster, controller, host, jobs, lab, profiles

ROOT = Path(common.__file__).resolve().parents[2]
LAB_CLASSES = (lab.Lab, cluster.Cluster, controller.Controller, controller.Run, controller.Running, host.Host, jobs.Job)


def public():
    return dict(pair for part in (_roles, _plugins, _playbooks, _findings, _make_targets, _lab) for pair in part())


def _yaml(path):
    return yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader)


def _roles():
    for role in sorted((ROOT / "roles").iterdir()):
        yield f"role {role.name}", (role / "tasks/main.yml").is_file()
        options = _yaml(role / "meta/argument_specs.yml")["argument_specs"]["main"]["options"]
        defaults = _yaml(role / "defaults/main.yml") or {}
        yield f"role {role.name} requires", [name for name, each in options.items() if each.get("required")]
        for name in options:
            yield f"role {role.name} variable {name} default", defaults.get(name)


def _plugins():
    for kind in ("modules", "lookup", "inventory"):
        for path in sorted((ROOT / "plugins" / kind).glob("[!_]*.py")):
            texts = {
                each.targets[0].id: yaml.load(each.value.value, yaml.CSafeLoader)
                for each in ast.parse(path.read_text(encoding="utf-8")).body
                if isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) in ("DOCUMENTATION", "RETURN")
            }
            documentation, title = texts["DOCUMENTATION"], f"{kind.removesuffix('s')} {path.stem}"
            if not documentation["short_description"].endswith("(private)"):
                yield from _options(title, _with_fragments(documentation))
                yield from _results(f"{title} result ", texts.get("RETURN") or {})


def _with_fragments(documentation):
    options = {}
    for name in documentation.get("extends_documentation_fragment", []):
        part = name.removeprefix("baremetal.gpu.common").lstrip(".").upper() or "DOCUMENTATION"
        options |= yaml.safe_load(getattr(common.ModuleDocFragment, part)).get("options") or {}
    return options | (documentation.get("options") or {})


def _options(title, options):
    yield f"{title} requires", [name for name, each in options.items() if each.get("required")]
    for name, each in options.items():
        yield f"{title} option {name}", {key: each.get(key) for key in ("type", "elements", "default")}
        yield f"{title} option {name} choices", list(each.get("choices", []))
        if "suboptions" in each:
            yield from _options(f"{title} option {name}", each["suboptions"])


def _results(title, results):
    for name, each in results.items():
        yield title + name, each.get("type")
        yield from _results(f"{title}{name}.", each.get("contains", {}))


def _playbooks():
    for path in sorted((ROOT / "playbooks").glob("*.yml")):
        yield f"playbook {path.stem}", True
        yield f"playbook {path.stem} in the checkout's root", (ROOT / path.name).is_file()


def _findings():
    for code, entry in TABLE.items():
        yield f"finding {code}", {"severity": entry.severity, "kind": entry.kind}


def _make_targets():
    for name in re.findall(r"^([a-z][a-z%-]*):(?!=)", (ROOT / "Makefile").read_text(encoding="utf-8"), re.MULTILINE):
        yield f"make {name}", True


def _lab():
    yield from _signature("lab running", lab.running)
    for cls in LAB_CLASSES:
        assigned = re.findall(r"self\.([a-z]\w*)", inspect.getsource(cls))
        for name in sorted({*dir(cls), *inspect.get_annotations(cls), *assigned}):
            if not name.startswith("_"):
                yield f"lab {cls.__name__}.{name}", True
                if inspect.isfunction(member := getattr(cls, name, None)):
                    yield from _signature(f"lab {cls.__name__}.{name}", member)
    for name in profiles.FAULTS:
        yield f"lab fault {name}", True


def _signature(title, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    yield f"{title} requires", [each.name for each in named if each.default is each.empty]
    for position, each in enumerate(parameters):
        yield f"{title} parameter {each.name}", position if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.name
