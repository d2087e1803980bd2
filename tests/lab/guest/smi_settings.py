"""nvidia-smi's options that set a GPU, after its manual and the transcripts in NVIDIA's MIG User Guide.

Only the ECC mode outlasts a reset or a boot, and only they bring it. Nothing tells whether the clocks are locked.
For a setting that a GPU lacks, it warns and exits 0.
"""

from __future__ import annotations

import json
import uuid
from pathlib import Path
from typing import Any

from .machine import Gpu

VOLATILE, STORED = Path("/run/lab/kernel/settings.json"), Path("/var/lib/lab/ecc.json")
# The least, the default and the most watts, and the lowest and the highest clock.
LIMITS = {"Maxwell": (112.5, 150, 162, 405, 1177), "Turing": (60, 70, 70, 300, 1590)}
USUAL_LIMITS = (200, 350, 350, 210, 1755)
MODES = {"DEFAULT": "Default", "EXCLUSIVE_PROCESS": "Exclusive_Process", "PROHIBITED": "Prohibited"}
# An H100's profiles: the id, and how many fit.
PROFILES = {"1g.10gb": (19, 7), "2g.20gb": (14, 3), "3g.40gb": (9, 2), "4g.40gb": (5, 1), "7g.80gb": (0, 1)}
OPTIONS = ("-pl", "-lgc", "-rgc", "-c", "-pm", "-e", "-mig")
RULE = "+" + "-" * 77 + "+"


def is_asked_for(arguments: list[str]) -> bool:
    return arguments[:1] == ["mig"] or any(each in arguments for each in OPTIONS)


def of(gpu: Gpu) -> dict[str, Any]:
    return dict(_read(VOLATILE).get(gpu.address, {}))


def start(gpu: Gpu) -> None:
    """A reset, or the loading of the driver."""
    _write(VOLATILE, _read(VOLATILE) | {gpu.address: {"ecc": _read(STORED).get(gpu.uuid, "Enabled")}})


def readings(gpu: Gpu) -> dict[str, object]:
    own, (least, default, most, lowest, highest) = of(gpu), LIMITS.get(gpu.architecture, USUAL_LIMITS)
    watts = {"current": own.get("watts", default), "requested": own.get("watts", default)}
    watts |= {"default": default, "min": least, "max": most}
    found: dict[str, object] = {
        "compute_mode": own.get("compute", "Default"),
        "ecc_mode/current_ecc": own.get("ecc", "Enabled"),
        "ecc_mode/pending_ecc": _read(STORED).get(gpu.uuid, "Enabled"),
        **{f"gpu_power_readings/{name}_power_limit": f"{value:.2f} W" for name, value in watts.items()},
        "clocks/graphics_clock": f"{own.get('clocks', [lowest])[0]} MHz",
        "max_clocks/graphics_clock": f"{highest} MHz",
        "supported_clocks/supported_mem_clock/supported_graphics_clock": f"{lowest} MHz",
    }
    found |= {"persistence_mode": own["persistence"]} if "persistence" in own else {}
    return found | (dict.fromkeys(("mig_mode/current_mig", "mig_mode/pending_mig"), "Enabled") if "mig" in own else {})


def highest_clock(gpu: Gpu) -> str:
    return f"{LIMITS.get(gpu.architecture, USUAL_LIMITS)[4]} MHz"


def instances(gpu: Gpu) -> list[tuple[str, str]]:
    """List each MIG instance's profile and UUID."""
    made = enumerate(of(gpu).get("mig", []))
    return [(name, f"MIG-{uuid.uuid5(uuid.NAMESPACE_OID, f'{gpu.uuid} {at} {name}')}") for at, name in made]


def main(gpus: list[Gpu], arguments: list[str]) -> int:
    for index, gpu in enumerate(gpus):
        own = of(gpu)
        status = _mig(gpu, index, own, arguments) if arguments[0] == "mig" else _set(gpu, own, arguments)
        _write(VOLATILE, _read(VOLATILE) | {gpu.address: own})
        if status:
            return status
    print("" if arguments[0] == "mig" else "All done.")
    return 0


def _set(gpu: Gpu, own: dict[str, Any], arguments: list[str]) -> int:
    option = next(each for each in arguments if each in OPTIONS)
    value, at = "".join(arguments[arguments.index(option) + 1 :][:1]), f"for GPU {gpu.bus_id}"
    least, default, most, _lowest, _highest = LIMITS.get(gpu.architecture, USUAL_LIMITS)
    state = "Enabled" if value == "1" else "Disabled"
    if (option in ("-lgc", "-rgc") and gpu.architecture == "Maxwell") or (option == "-mig" and gpu.device_id < 0x2080):
        print(f"This setting is not supported {at}.\nTreating as warning and moving on.")
    elif option == "-pl" and not least <= float(value) <= most:
        print(f"Provided power limit {float(value):.2f} W is not a valid power limit which should be between", end=" ")
        print(f"{least:.2f} W and {most:.2f} W {at}\nTerminating early due to previous errors.")
        return 2
    elif option == "-pl":
        print(f"Power limit {at} was set to {float(value):.2f} W from {own.get('watts', default):.2f} W.")
        own["watts"] = float(value)
    elif option == "-lgc":
        own["clocks"] = [int(each) for each in value.split(",")]
        print('GPU clocks set to "(gpuClkMin {}, gpuClkMax {})"'.format(*own["clocks"]), at)
    elif option == "-rgc":
        own.pop("clocks", None)
    elif option == "-c":
        own["compute"] = MODES[value]
        print(f"Set compute mode to {value} {at}.")
    elif option == "-pm":
        own["persistence"] = state
        print(f"{state} persistence mode via daemon {at}.")
    elif option == "-e":
        _write(STORED, _read(STORED) | {gpu.uuid: state})
        print(f"{state} ECC support {at}.\nReboot required.")
    elif value == "0" and own.get("mig"):
        print(f"Unable to disable MIG Mode {at}: In use by another client\nTerminating early due to previous errors.")
        return 255
    else:
        own.setdefault("mig", []) if value == "1" else own.pop("mig", None)
        print(f"{state} MIG Mode {at}")
    return 0


def _mig(gpu: Gpu, index: int, own: dict[str, Any], arguments: list[str]) -> int:
    if "mig" not in own:
        print("No MIG-enabled devices found.")
        return 6
    if "-lgip" in arguments:
        for name, (number, most) in PROFILES.items():
            print(f"| {index:>3}  MIG {name:<14} {number:>3}     {most - own['mig'].count(name)}/{most}        9.75 |")
            print(RULE)
    elif "-cgi" in arguments:
        for name in arguments[arguments.index("-cgi") + 1].split(","):
            if name not in PROFILES or sum(int(each[0]) for each in (*own["mig"], name)) > 7:
                print(f"Unable to create a GPU instance on GPU {index:>2} using profile {name}: Insufficient Resources")
                return 255
            own["mig"].append(name)
            print(
                f"Successfully created GPU instance ID {len(own['mig']):>2} on GPU {index:>2} using profile MIG {name}"
            )
    elif not own["mig"]:
        print("No GPU instances found: Not Found")
        return 6
    elif "-lgi" in arguments:
        for at, name in enumerate(own["mig"], 1):
            print(
                f"| {index:>3}  MIG {name:<14} {PROFILES[name][0]:>3}       {at:>2}          0:{name[0]}     |\n{RULE}"
            )
    elif "-dgi" in arguments:
        own["mig"] = []
    return 0


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def _write(path: Path, data: dict[str, Any]) -> None:
    (draft := path.with_suffix(f".{uuid.uuid4().hex}")).write_text(json.dumps(data))
    draft.replace(path)
