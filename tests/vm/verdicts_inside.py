"""Run in the guest or its tree: for each case on standard input, the product's verdict and then modprobe's."""

import json
import subprocess
import sys

from module_utils.basics import entry, record, serial
from module_utils.basics.outcome import Outcome
from module_utils.driver import boot_check
from module_utils.driver.kernel_side import KernelSide
from module_utils.host import observation
from module_utils.packages.model import PackageSet

TRY_LOADING = "[ ! -d /sys/module/nvidia_uvm ] || rmmod nvidia_uvm; rmmod nvidia 2>/dev/null; modprobe nvidia"


def answer(kernel, question, version, module_options, script):
    subprocess.run(["sh", "-ec", script], stdout=sys.stderr, check=True)
    driver = PackageSet(f"{version}-1", {}, {}, flavour="open", source="nvidia", module_options=module_options)
    if question in ("admit", "configure"):
        with record.opened(writable=True) as stored:
            side = KernelSide(observation.observe(), stored)
            return side.admit(driver) if question == "admit" else side.configure(driver, Outcome(), apply=True)
    return boot_check.check(driver, kernel)


def main(kernel, question, version, module_options):
    answers = {}
    for name, script in json.load(sys.stdin).items():
        arguments = (kernel, question, version, module_options, script)
        result = entry.attempt(lambda given=arguments: {"findings": serial.dump(answer(*given) or [])})
        answers[name] = next(iter(result["findings"]), {"code": None})
        if question == "load":
            loading = subprocess.run(TRY_LOADING, shell=True, capture_output=True, text=True, check=False)
            answers[name]["loads"] = loading.returncode == 0
            answers[name]["modprobe"] = loading.stderr
    print(json.dumps(answers))


main(*sys.argv[1:])
