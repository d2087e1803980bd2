"""What --diff shows of the Operator's values."""

from types import SimpleNamespace

import pytest
import yaml
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.outcome import Outcome
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator import neighbours, values
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.release import Plan
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.tasks.install import Deployment
from ansible_collections.baremetal.gpu.plugins.plugin_utils.operator.values_diff import render
from hypothesis import given
from hypothesis import strategies as st


def shown(new, old=None):
    return yaml.safe_load(render(old or {}, new)[1])["values"]


def env(**variables):
    return {"dcgmExporter": {"env": [{"name": name, "value": value} for name, value in variables.items()]}}


def test_all_that_our_variables_produce_is_shown():
    options = {"time_slicing_replicas": 4, "mig_strategy": "mixed", "dcgm_exporter": False, "values": {}}
    options |= {"registry": "mirror.example:5000", "image_pull_secret": "pull"}
    asked = values.desired(options, {"gfd": {"repository": "nvcr.io/nvidia", "imagePullSecrets": []}})
    ours = values.merged(values.merged(values.REQUIRED, asked), values.nested({neighbours.LEFT_OUT: ["nfd"]}))
    assert shown(ours) == ours


@pytest.mark.parametrize(
    "harmless",
    [
        {"validator": {"image": "validator@sha256:0a1b", "version": "v1.2", "replicas": 2, "args": None}},
        {"daemonsets": {"tolerations": [{"key": "gpu", "effect": "NoSchedule"}], "updateStrategy": "OnDelete"}},
        {"operator": {"nodeSelector": {"env": "prod"}, "resources": {"limits": {"memory": "1Gi"}}}},
        {"migManager": {"config": {"data": {"config.yaml": "version: v1\nmig-configs: {}\n"}}}},
        env(INTERVAL="5000", DEBUG="true", RATIO=0.5),
    ],
)
def test_harmless_values_are_shown(harmless):
    assert shown(harmless) == harmless


@pytest.mark.parametrize(
    "holding",
    [
        lambda secret: {"ofALaterChart": {"anything": f"x{secret}"}},
        lambda secret: {"operator": {"annotations": {"note": f"x{secret}"}}},
        lambda secret: {"gfd": {"args": [f"--login=x{secret}"]}},
        lambda secret: env(UPLOAD=f"x{secret}"),
        lambda secret: env(UPLOAD=f"{secret}{secret}"),
        lambda secret: env(DB_PASSWORD=secret),
        lambda secret: {"gfd": {"extraEnv": {"version": f"x{secret}"}}},
        lambda secret: {"proxy": {"password": int(secret)}},
        lambda secret: {"extraObjects": [{"kind": "Secret", "stringData": {"name": secret, "pin": int(secret)}}]},
        lambda secret: {"gfd": {"repository": f"https://me:{secret}/a b@mirror.example/nvidia"}},
        lambda secret: {"gfd": {"repository": f"me:{secret}@mirror.example/nvidia"}},
        lambda secret: {"gfd": {"repository": f"https://mirror.example/nvidia?sig={secret}"}},
    ],
)
def test_a_secret_is_hidden_and_its_change_is_shown_without_a_trace_of_it(holding):
    before, after = render(holding("271828"), holding("314159"))
    assert ("271828" in before + after, "314159" in before + after) == (False, False)
    assert ("changed" in before, "changed" in after) == (False, True)
    assert render(holding("161803"), holding("141421")) == (before, after)
    assert render(holding("271828"), holding("271828")) == (before, before)


def test_a_new_variable_does_not_make_the_others_look_changed():
    assert shown(env(NEW="n", A="a", B="other"), env(A="a", B="b")) == env(
        NEW="(hidden)", A="(hidden)", B="(hidden, changed)"
    )


KEYS = st.sampled_from(["name", "value", "env", "token", "data", "other"])
TREES = st.recursive(
    st.sampled_from([None, True, 2, 3, "", "a", "b", "a@c", "b@c"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(KEYS, TREES, TREES)
def test_the_texts_differ_exactly_when_the_values_do(key, old, new):
    before, after = render({key: old}, {key: new})
    assert (before == after) == (old == new)


@pytest.mark.parametrize("existing", [None, SimpleNamespace(version="v1")])
def test_the_task_shows_the_version_and_the_values(existing):
    old, new = ({"mig": {"strategy": each}, "login": f"secret-{each}"} for each in ("single", "mixed"))
    task = SimpleNamespace(outcome=Outcome(), context=SimpleNamespace(apply=False))
    Deployment._change_release(task, None, Plan("", "", "v2", existing, old if existing else {}, new, chart=object()))
    (diff,) = task.outcome.diff
    assert [yaml.safe_load(diff[each]) for each in ("before", "after")] == [
        existing and {"chart": "v1", "values": {"mig": {"strategy": "single"}, "login": "(hidden)"}},
        {
            "chart": "v2",
            "values": {"mig": {"strategy": "mixed"}, "login": "(hidden, changed)" if existing else "(hidden)"},
        },
    ]
