"""The status in each format, in a real browser and under Prometheus's own tool."""

import os
import re
from dataclasses import replace

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.outages import Outage
from ansible_collections.baremetal.gpu.plugins.module_utils.pools.status import Configuration, Revision, Rollout
from ansible_collections.baremetal.gpu.plugins.module_utils.repair.history import Attempt
from ansible_collections.baremetal.gpu.plugins.plugin_utils.reports import html, prometheus, status_text
from ansible_collections.baremetal.gpu.plugins.plugin_utils.reports.fleet_status import (
    NodeStatus,
    PoolReport,
    Position,
    Report,
    Verification,
)
from lab import browser, tools
from lab.shell import CHECKOUT, run

NOW = 1_800_000_000
HOSTILE = '<script>document.title="run"</script><img src=//x.invalid/> {{ 6 * 7 }} \x1b[2J"'


def fleet(size):
    """Two thirds are through, four at a time; one is parked, one is rebooting, and the rest are busy."""
    done, nodes = size * 2 // 3 - 1, []
    for at in range(size):
        began = NOW - 900 * (1 + (done - at) // 4) + 100 * (at % 4)
        outage = Outage("reconfigure", "change to driver 580.173.02", began, began + 500, "r1")
        node = NodeStatus(f"gpu-{at:03}", Position("serving"), "", 8, "580.173.02", "1.20.0", True, outages=[outage])
        node = replace(node, verification=Verification("passed", "quick", began + 490))
        if at == 0:
            position = Position(
                "parked",
                "",
                began,
                HOSTILE,
                "a new GPU: xid",
                "Replace it.",
                "ansible-playbook baremetal.gpu.support_bundle --limit gpu-000",
            )
            repair = Attempt("a", "reset", began + 600, "xid", ["0000:1a:00.0"], "not_cured")
            node = replace(
                node, position=position, repairs=[repair], outages=[replace(outage, ended=0, trouble=HOSTILE)]
            )
        elif at == done:
            position = Position("maintenance", "rebooting", NOW - 70, outage.reason, "the host to reboot")
            node = replace(node, position=position, up_to_date=False, outages=[replace(outage, ended=0)])
        elif at > done:
            position = Position("waiting", "waiting", NOW - 90_000, outage.reason, f"pod research/train-{at}")
            node = NodeStatus(node.host, position, "", 8, "570.172.08", "1.20.0")
        nodes.append(node)
    desired = Revision(2, Configuration("580.173.02", "open", "1.20.0"), NOW)
    rollout = Rollout("r1", 2, "AWX job 77", nodes[0].outages[0].began)
    return Report(NOW, [PoolReport("training", nodes, desired, None, rollout, ["AWX job 91"], NOW - 400)])


def promtool(*arguments, stdin=None):
    return run(tools.debian_packages("promtool", "prometheus") / "usr/bin/promtool", *arguments, stdin=stdin)


def test_the_terminal_is_bounded_and_puts_the_urgent_first():
    text = status_text.render(fleet(1000))
    assert (len(text.splitlines()) < 60, "... and 296 more" in text, "\x1b" in text) == (True, True, False)
    assert text.index("gpu-000") < text.index("gpu-665") < text.index("gpu-666")


def test_gpu_hours_count_each_gpu_until_now():
    # Both are still out, since 900 and 800 seconds.
    assert fleet(3).pools[0].gpu_hours(NOW, only_rollout=True) == round(8 * (900 + 800) / 3600, 2)


def test_promtool_accepts_the_metrics_and_the_alerts_which_use_only_those():
    metrics = prometheus.render_status(fleet(3))
    promtool("check", "metrics", stdin=metrics)
    assert "SUCCESS" in promtool("test", "rules", CHECKOUT / "examples/alerts_test.yml").stdout
    used = set(re.findall(r"baremetal_gpu_\w+", (CHECKOUT / "examples/alerts.yml").read_text()))
    assert used <= set(re.findall(r"^\w+", metrics, re.MULTILINE))


@pytest.mark.parametrize(("size", "bars", "rows"), [(3, 2, 3), (1000, 666, 10)])
def test_the_page_in_a_browser(size, bars, rows, tmp_path):
    (tmp_path / "page.html").write_text(html.render_status(fleet(size)))
    with browser.page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/status-{size}.png", full_page=True)
        assert (page.locator("svg rect").count(), page.locator(".nodes tr:visible").count()) == (bars, rows + 1)
        assert (page.title(), len(requests), "{{ 6 * 7 }}" in page.inner_text("body")) == ("GPU fleet status", 1, True)
        assert page.evaluate("document.body.scrollWidth <= innerWidth && document.body.scrollHeight < 2500")
