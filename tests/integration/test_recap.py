import re


def test_a_refusal_fails_the_host_at_fault_and_stops_the_others(new_host, controller):
    well, culprit = new_host("a-well"), new_host("b-culprit", "none")
    before = well.snapshot()
    run = controller(well, culprit).playbook("site.yml")
    failed = dict(re.findall(r"^(\S+) +: ok=.* failed=(\d+)", run.output, re.MULTILINE))
    assert (run.status, run.codes, failed) == (2, {"no_gpu"}, {"a-well": "0", "b-culprit": "1"})
    assert well.snapshot() == before
