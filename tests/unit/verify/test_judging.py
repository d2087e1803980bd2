import json
from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics import serial
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.findings import finding
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import history, judging
from ansible_collections.baremetal.gpu.plugins.module_utils.verify.history import History
from ansible_collections.baremetal.gpu.plugins.module_utils.verify.model import FIGURES, Request
from hypothesis import given, settings
from hypothesis import strategies as st
from measurements import CAUSES, H100, board, device, measurement

MISTAKES = ["wrong", "faulted", "hung"]
NARROW = board(odd=device(5, host_to_gpu=12.0))
FEW = settings(max_examples=60)


class Host:
    def __init__(self, *earlier):
        self.history = History()
        for each in earlier:
            self.verify(each)

    def verify(self, now, **options):
        request = Request(now.level, **options)
        verdict = judging.judge(now, request, self.history)
        stored = json.dumps(serial.dump(judging.remembered(self.history, verdict, request)))
        self.history = serial.load(History, json.loads(stored))
        return verdict

    def outcome(self, now, **options):
        verdict = self.verify(now, **options)
        return verdict.status, sorted({each.code for each in verdict.findings})


def test_a_slow_gpu_is_named_with_both_numbers_and_fails_only_a_test_for_its_own_sake():
    host = Host(board())
    verdict = host.verify(NARROW)
    (found,) = verdict.findings
    assert (verdict.status, found.code, found.gpu) == ("passed", "gpu_slow", "0000:05:00.0")
    expected = "GPU 5 copies from the host at 12 GB/s; its seven siblings did 51, and it on 2026-05-28 did 51."
    assert found.evidence == expected
    assert host.outcome(NARROW, slow_is_fatal=True) == ("failed", ["gpu_slow"])


def test_a_new_gpu_that_is_slow_does_not_pass_by_being_tested_again():
    host = Host()
    assert [host.outcome(NARROW, slow_is_fatal=True) for _ in range(3)] == [("failed", ["gpu_slow"])] * 3


def test_a_slot_that_has_always_been_slower_is_no_new_fault_until_it_slows_further():
    host = Host(NARROW)
    assert host.outcome(NARROW, slow_is_fatal=True) == ("passed", ["gpu_always_slower"])
    assert host.history.gpus["GPU-a5"][0].good == []
    assert host.outcome(board(odd=device(5, host_to_gpu=6.0)), slow_is_fatal=True) == ("failed", ["gpu_slow"])


def test_a_slot_that_is_as_slow_on_the_pools_other_hosts_is_no_fault():
    other = board(host="b", odd=device(5, host="b", host_to_gpu=12.5))
    assert Host().outcome(NARROW, references=[other], slow_is_fatal=True) == ("passed", [])
    assert Host().outcome(NARROW, references=[NARROW], slow_is_fatal=True) == ("failed", ["gpu_slow"])


def test_accepted_figures_are_the_new_reference():
    host = Host(board())
    assert host.outcome(NARROW, accept_figures=True) == host.outcome(NARROW, slow_is_fatal=True) == ("passed", [])
    assert host.outcome(board(odd=device(5, host_to_gpu=6.0))) == ("passed", ["gpu_slow"])


def test_a_host_that_is_slow_throughout_is_seen_against_the_pool():
    verdict = Host().verify(board(1, odd=device(0, on_gpu=1400.0)), references=[board(host="b")])
    assert [each.evidence for each in verdict.findings] == [
        "GPU 0 copies within its memory at 1,400 GB/s; its model elsewhere in the pool did 2,900."
    ]


@pytest.mark.parametrize("peers", [(240, 240, 20), (240, 240, 20, 20), (240, 240, 240, 240, 20, 20)])
def test_gpus_without_a_bridge_are_not_held_against_those_with_one(peers):
    now = measurement(*(device(index, peer=value) for index, value in enumerate(peers)))
    assert Host().outcome(now) == ("passed", [])
    assert Host(board(len(peers), odd=device(0, peer=240.0))).outcome(now) == ("passed", ["gpu_slow"])


def test_one_slow_peer_on_a_switched_board_stands_out():
    assert Host().outcome(board(odd=device(2, peer=20.0))) == ("passed", ["gpu_slow"])


def test_mig_instances_are_not_compared_by_the_link_that_they_share():
    def instances(**figures):
        return measurement(*(replace(each, uuid=f"MIG-{each.index}") for each in (device(0, **figures), device(1))))

    assert Host().outcome(instances(host_to_gpu=7.0)) == ("passed", [])
    assert Host().outcome(instances(arithmetic=7.0)) == ("passed", ["gpu_slow"])


def test_small_losses_add_up_to_one_that_is_seen():
    host = Host()
    seen = [bool(host.verify(board(1, scale=0.97**step)).findings) for step in range(30)]
    assert seen == [False] * 8 + [True] * 22


@pytest.mark.parametrize(
    ("scale", "tolerance", "status", "reported"),
    [
        (0.7, 10, "failed", True),
        (0.7, None, "passed", True),
        (0.7, 30, "passed", True),
        (0.97, 2, "failed", True),
        (0.97, None, "passed", False),
        (1.3, 0, "passed", False),
    ],
)
def test_a_loss_in_a_change_is_fatal_only_beyond_the_tolerance(scale, tolerance, status, reported):
    outcome = Host(board()).outcome(board(scale=scale, driver="590"), baseline=board(), tolerance=tolerance)
    assert outcome == (status, ["gpu_slower_after_change"] * reported)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_condemns_only_where_the_same_probe_has_been_right(mistake):
    now, failed = measurement(device(0, mistake)), ("failed", [CAUSES[mistake]])
    assert Host(board(1)).outcome(now) == failed
    assert Host().outcome(now, baseline=board(1)) == failed
    assert Host().outcome(now, references=[board(1, host="b")]) == failed
    assert Host().outcome(board(2, odd=device(0, mistake))) == failed
    unlike = [board(1, probe="p2"), board(1, level="quick"), measurement(device(0, name="A100")), now]
    for each in unlike:
        outcome = Host(each).outcome(now, baseline=each, references=[each])
        assert outcome == ("unverified", [CAUSES[mistake], "gpu_probe_unproven"])
    assert Host().outcome(measurement(device(0, mistake), device(1, name="A100")))[0] == "unverified"


@pytest.mark.parametrize("code", sorted(judging.STOPS_ALL_CUDA))
def test_a_change_after_which_cuda_cannot_start_fails(code):
    cause = finding(code, "cuInit fails.", severity="fatal")
    for now in measurement(findings=[cause]), measurement(device(0, "broken", findings=[cause])):
        assert Host(board(1)).outcome(now) == Host().outcome(now, baseline=now) == ("unverified", [code])
        assert Host().outcome(now, baseline=board(1)) == ("failed", sorted([code, "cuda_lost_in_change"]))


@pytest.mark.parametrize("outcome", ["busy", "not_run"])
def test_a_busy_gpu_or_refused_kernels_do_not_fail_a_change(outcome):
    assert Host().outcome(measurement(device(0, outcome)), baseline=board(1)) == ("unverified", [CAUSES[outcome]])


def test_a_fault_that_the_driver_reports_needs_no_proof():
    now = measurement(device(0, "broken", findings=[finding("ecc_uncorrectable", "Error 214.")]))
    assert Host().outcome(now) == ("failed", ["ecc_uncorrectable"])


def test_a_probe_that_found_no_gpu_does_not_pass():
    assert Host().outcome(measurement()) == ("unverified", ["gpu_not_verified"])


def test_a_low_figure_counts_only_if_the_repeat_has_it_too():
    doubts = judging.doubted(NARROW, Request(), History())

    def after(second):
        return Host().outcome(judging.merged(NARROW, second, doubts), slow_is_fatal=True)

    assert doubts == {"GPU-a5"}
    assert after(NARROW) == ("failed", ["gpu_slow"])
    assert after(board(odd=device(2, on_gpu=1.0))) == ("passed", [])
    assert after(board(odd=device(2, "wrong"))) == ("failed", ["cuda_wrong_answer"])
    assert after(board(odd=device(5, "busy"))) == after(measurement()) == ("unverified", ["gpu_not_verified"])


def test_the_history_is_bounded_and_keeps_what_is_in_use():
    host = Host(*(measurement(device(0), *(device(n, host=f"r{run}") for n in range(1, 20))) for run in range(5)))
    assert len(host.history.gpus) == history.GPUS_KEPT
    assert len(host.history.gpus["GPU-a0"][0].good) == history.RESULTS_KEPT
    host = Host(*(board(1, probe=f"p{number}") for number in range(9)))
    assert [each.probe for each in host.history.gpus["GPU-a0"]] == ["p3", "p4", "p5", "p6", "p7", "p8"]


def boards(outcomes=("right",), low=0.05, host="a", **fixed):
    scales = st.floats(low, 1)
    one = st.tuples(st.sampled_from(outcomes), st.sampled_from(["H100", "A100"]), scales)
    return st.lists(one, min_size=1, max_size=4).map(
        lambda rows: measurement(*(device(n, row[0], host, *row[1:]) for n, row in enumerate(rows)), **fixed)
    )


EVERY = ("right", "right", "busy", "not_run", *MISTAKES)
STRICT = {"slow_is_fatal": True, "tolerance": 0}


@FEW
@given(boards(low=0.81), boards(low=0.81), boards(low=0.81, host="b"))
def test_figures_within_a_fifth_of_each_other_raise_nothing(now, earlier, other):
    assert Host(earlier).outcome(now, references=[other], slow_is_fatal=True) == ("passed", [])


@FEW
@given(boards(("right", "busy", "not_run")), boards(EVERY), boards(EVERY, host="b"))
def test_no_figure_and_no_busy_gpu_fails_a_host_unless_that_was_asked_for(now, earlier, other):
    status = Host(earlier).verify(now, references=[other], baseline=earlier).status
    assert status == ("passed" if all(each.outcome == "right" for each in now.devices) else "unverified")


@FEW
@given(boards(EVERY), boards(EVERY, probe="p2") | boards(EVERY, level="quick"))
def test_another_probe_or_level_has_no_say(now, unlike):
    assert Host(unlike).verify(now, references=[unlike], baseline=unlike, **STRICT) == Host().verify(now, **STRICT)


@FEW
@given(st.lists(boards(MISTAKES), min_size=1, max_size=3))
def test_a_probe_that_is_always_wrong_parks_nobody(runs):
    host = Host()
    assert {host.verify(each, references=runs, baseline=runs[0], **STRICT).status for each in runs} == {"unverified"}


@FEW
@given(st.lists(boards(EVERY), max_size=4), st.sampled_from(FIGURES), st.floats(0.01, 0.79))
def test_whatever_came_between_a_gpu_far_below_its_past_is_named_and_not_kept_as_good(between, figure, share):
    host = Host(board(1), *between)
    good = host.history.of(device(0), board(1)).good
    verdict = host.verify(measurement(device(0, **{figure: H100[figure] * share})))
    assert [each.code for each in verdict.findings] == ["gpu_slow"]
    assert host.history.of(device(0), board(1)).good == good
