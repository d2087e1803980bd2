"""What nvidia-smi and the kernel log show while the GPUs are under load."""

from __future__ import annotations

from ..basics import commands
from ..basics.findings import Finding, finding
from ..health import gpu_checks, kernel_log, smi, smi_xml, xid_checks
from ..health.smi_xml import Reading

# A GPU under load is meant to reach its power limit, so that is no slowdown.
SLOWDOWNS = {
    "hw_thermal_slowdown": "heat",
    "sw_thermal_slowdown": "heat",
    "hw_power_brake_slowdown": "the power supply's brake",
}


class Watch:
    def __init__(self) -> None:
        self._samples: dict[str | None, list[Reading]] = {}
        self._problem = ""
        self._old_xids = kernel_log.read().xids
        self.sample()

    def sample(self) -> None:
        if self._problem:  # A stuck driver is not waited for twice.
            return
        result = commands.run(["nvidia-smi", "-q", "-x"], smi.DEFAULT_TIMEOUT)
        report = smi_xml.parse(result.stdout)
        if not report:
            self._problem = f"`nvidia-smi -q -x` {result.ending} without a report"
            return
        for gpu in report.gpus:
            # A burn-in can last for days, so only the samples that say something new are kept.
            kept = self._samples.setdefault(gpu.address, [])
            if len(kept) > 1 and not _adds_to(kept[:-1], kept[-1]):
                kept.pop()
            kept.append(gpu)

    def temperature(self, address: str) -> int | None:
        return _hottest(self._samples.get(address, [])) or None

    def findings(self) -> list[Finding]:
        found = xid_checks.findings(kernel_log.Log([x for x in kernel_log.read().xids if x not in self._old_xids]))
        if self._problem:
            found.append(finding("probe_unwatched", f"{self._problem}."))
        for address, samples in self._samples.items():
            if reasons := _slowdowns(samples):
                peak = f", and reached {_hottest(samples)} C" if _hottest(samples) else ""
                evidence = f"The GPU was slowed by {' and by '.join(sorted(reasons))}{peak}."
                found.append(finding("throttled_under_load", evidence, gpu=address))
            for code, kind, counters in (
                ("ecc_uncorrectable", "uncorrectable", gpu_checks.VOLATILE_ERRORS),
                ("ecc_corrected_under_load", "corrected", gpu_checks.CORRECTED_ERRORS),
            ):
                before, after = (
                    sum(sample.number(f"ecc_errors/volatile/{name}") or 0 for name in counters)
                    for sample in (samples[0], samples[-1])
                )
                if after > before:
                    evidence = f"The count of {kind} ECC errors rose from {before:,} to {after:,} under load."
                    found.append(finding(code, evidence, gpu=address))
        return found


def _adds_to(samples: list[Reading], sample: Reading) -> bool:
    return _hottest([sample]) > _hottest(samples) or bool(_slowdowns([sample]) - _slowdowns(samples))


def _hottest(samples: list[Reading]) -> int:
    return max((each.number("temperature/gpu_temp") or 0 for each in samples), default=0)


def _slowdowns(samples: list[Reading]) -> set[str]:
    return {
        cause
        for each in samples
        for reason, cause in SLOWDOWNS.items()
        if each.text(*(f"clocks_{w}_reasons/clocks_{w}_reason_{reason}" for w in ("throttle", "event"))) == "Active"
    }
