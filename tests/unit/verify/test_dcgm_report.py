import json

import dcgm_reports as reports
import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.commands import Result
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import dcgm_report
from dcgm_reports import FAULTY_MEMORY, PERSISTENCE, version_3, version_4
from hypothesis import given, settings
from hypothesis import strategies as st

BOTH = pytest.mark.parametrize("report", [version_3, version_4])


def judge(text, status=0, gpus=2):
    return dcgm_report.judge(Result(status, text, ""), gpus)


def summary(result):
    return result.status, [each.code for each in result.findings]


@BOTH
@pytest.mark.parametrize(
    ("outcome", "exit_status", "status", "code", "kind"),
    [
        ("Skip", 0, "unverified", "dcgm_skipped", "configuration"),
        (PERSISTENCE, 226, "unverified", "dcgm_setup", "configuration"),
        (reports.GRAPHICS_PROCESSES, 226, "unverified", "dcgm_setup", "configuration"),
        (reports.NVML_LIB_BAD, 205, "unverified", "dcgm_setup", "configuration"),
        (reports.LOW_BANDWIDTH, 226, "unverified", "dcgm_suspect", "hardware"),
        (reports.THERMAL, 226, "unverified", "dcgm_suspect", "hardware"),
        (FAULTY_MEMORY, 205, "failed", "dcgm_failed", "hardware"),
        (reports.REMAP_FAILED, 226, "failed", "dcgm_failed", "hardware"),
        (reports.REMAP_PENDING, 226, "failed", "dcgm_failed", "reboot"),
    ],
)
def test_the_error_decides_and_not_the_exit_status(report, outcome, exit_status, status, code, kind):
    result = judge(report(memory=["Pass", outcome]), exit_status)
    (found,) = result.findings
    assert (result.status, found.code, found.kind, "on GPU 1" in found.evidence) == (status, code, kind, True)


@BOTH
def test_a_pass_needs_every_gpu_and_a_clean_exit(report):
    text = "A warning came first.\n" + report(memory=["Pass", "Pass"], eud=["Skip", "Skip"])
    assert summary(judge(text)) == ("passed", [])
    assert summary(judge(text, gpus=3)) == ("unverified", ["dcgm_skipped"])
    assert summary(judge(text, 226)) == ("unverified", ["tool_not_run"])


def test_version_3_has_nulls_and_words_its_deployment_errors_differently():
    (found,) = judge(version_3(PERSISTENCE, memory=[None, "Pass"]), 226).findings
    assert found.evidence == 'DCGM\'s test Persistence Mode failed on the host: "Error 29.".'


def test_without_severities_only_the_exit_status_condemns():
    test = {"name": "GPU Memory", "results": [{"gpu_id": "0", "status": "Fail", "warnings": "Bad memory"}]}
    text = json.dumps({"DCGM GPU Diagnostic": {"test_categories": [{"tests": [test]}]}})
    assert [judge(text, each).status for each in (226, 205)] == ["unverified", "failed"]


def test_an_error_is_named_once_wherever_version_4_puts_it():
    (found,) = judge(version_4(memory=[FAULTY_MEMORY] * 2), 205).findings
    assert "failed on GPU 0, GPU 1: " in found.evidence
    of_no_gpu = {"memory": {"status": "Fail", "warnings": [reports.warning(FAULTY_MEMORY)]}}
    assert summary(judge(version_4(of_no_gpu, memory=["Pass"] * 2), 205)) == ("failed", ["dcgm_failed"])


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        ('{"DCGM Diagnostic": {"version": "4.6.0", "runtime_error": "MIG is mixed"}}', 226, "MIG is mixed"),
        ("Error: unable to start an embedded engine", 235, "embedded engine"),
        ("", 217, "another diagnostic is running"),
        ("", None, "does not finish"),
        ('{"DCGM Diagnostic": {}}', 0, "exits 0"),
    ],
)
def test_a_run_without_results_neither_passes_nor_condemns(text, status, said):
    result = judge(text, status)
    assert (summary(result), said in result.findings[0].evidence) == (("unverified", ["tool_not_run"]), True)


@settings(max_examples=60)
@given(
    st.sampled_from([version_3, version_4]),
    st.lists(st.sampled_from(["Pass", "Skip", PERSISTENCE, FAULTY_MEMORY]), min_size=1, max_size=8),
    st.integers(1, 300),
)
def test_the_worst_outcome_decides_and_a_cut_report_proves_nothing(report, outcomes, cut):
    text = report(memory=outcomes)
    expected = "failed" if FAULTY_MEMORY in outcomes else "passed" if set(outcomes) == {"Pass"} else "unverified"
    assert judge(text, gpus=len(outcomes)).status == expected
    assert judge(text[:-cut], gpus=len(outcomes)).status == "unverified"


KEYS = st.sampled_from(["name", "results", "test_summary", "status", "warnings", "gpu_id", "entity_id", "error_id"])
ANYTHING = st.recursive(
    st.sampled_from([None, 0, 1.5, "", "Fail", "\x1b"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60)
@given(st.dictionaries(KEYS, ANYTHING, max_size=4))
def test_a_misshapen_report_is_unverified(test):
    result = judge(json.dumps({"DCGM Diagnostic": {"test_categories": [{"tests": [test]}]}, "entity_groups": test}))
    assert result.status == "unverified"
    assert all(each.evidence.isprintable() for each in result.findings)


@pytest.mark.parametrize(
    ("name", "skips"),
    [
        ("level1", False),
        ("level2-partial-skip", True),
        ("level2-plugins-gated", True),
        ("level2-plugins-allowed", False),
    ],
)
def test_real_reports_of_a_host_without_persistence_mode(shared_data, name, skips):
    text = (shared_data / f"verification/glimmer-burnin/gb10-{name}.json").read_text()
    assert summary(judge(text, 226, gpus=1)) == ("unverified", ["dcgm_setup", *["dcgm_skipped"] * skips])
