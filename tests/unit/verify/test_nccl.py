"""The tables follow src/util.cu and, for the old columns, src/common.cu in NVIDIA/nccl-tests."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.commands import Result
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import nccl
from hypothesis import given, settings
from hypothesis import strategies as st

INFO = "node:71:71 [0] NCCL INFO Launch mode Parallel\n"


def table(rows, wrong="0", old=False, more=False, intruding=False, out_of_bounds=0):
    half = f"time algbw busbw {'error' if old else '#wrong'}" + " i_min i_max" * more
    lines = ["# nThread 1 nGpus 8", f"#  size count type redop {'' if old else 'root'} {half} {half}", "# (B)"]
    for size, speed in rows.items():
        first, second = (f"1.2e+07 1.00 {each:.2f} {wrong}" + " 3.0 4.0" * more for each in (speed, 0.5))
        lines.append(f"  {size} {size // 4} float sum {'' if old else -1} {INFO * intruding} {first} {second}")
    verdict = "FAILED" if out_of_bounds else "OK"
    return "\n".join([*lines, f"# Out of bounds values : {out_of_bounds} {verdict}", "# Avg bus bandwidth : 1.5", ""])


def judge(text, status=0):
    return nccl.judge(Result(status, text, ""))


@settings(max_examples=60)
@given(st.dictionaries(st.integers(0, 2**34), st.integers(0, 900), min_size=1, max_size=6), *[st.booleans()] * 3)
def test_the_figure_is_the_largest_rows_whatever_the_columns(rows, old, more, intruding):
    result = judge(table(rows, "2e-07" if old else "0", old, more, intruding))
    assert (result.status, result.figures) == ("passed", {"bus_bandwidth": rows[max(rows)]})


@settings(max_examples=60)
@given(st.integers(0, table({8: 1, 16: 2}).index("0 OK")))
def test_a_run_that_was_cut_off_proves_nothing(length):
    assert judge(table({8: 1, 16: 2})[:length]).status == "unverified"


@pytest.mark.parametrize(
    ("text", "exit_status", "status", "code"),
    [
        (table({8: 1}, "3").partition("# Out")[0], None, "failed", "nccl_wrong_result"),
        (table({8: 1}, "4e+00", old=True, out_of_bounds=2), 1, "failed", "nccl_wrong_result"),
        (table({8: 1}, "N/A"), 0, "unverified", "tool_not_run"),
        (table({8: 1}), 7, "unverified", "tool_not_run"),
        (table({8: 1}).replace("# Out", "16 4 float sum\n# Out"), 0, "unverified", "tool_not_run"),
        ("node: Test CUDA failure common.cu:891 'system not yet initialized'", 2, "unverified", "tool_not_run"),
    ],
)
def test_only_wrong_values_condemn(text, exit_status, status, code):
    result = judge(text, exit_status)
    assert (result.status, [each.code for each in result.findings], result.figures) == (status, [code], {})


def test_a_real_table_of_an_old_release_that_checked_nothing(shared_data):
    text = (shared_data / "verification/superbenchmark/nccl_allreduce.log").read_text()
    assert nccl.parse(text) == nccl.Table(235.26, checked=False, wrong=False)
