"""Reading declared settings, and choosing the value that each GPU gets. Pure."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from ..basics.findings import Refusal, shown, some
from ..host import pci
from .kept import Rules

# In the order of applying: a GPU that is not kept initialised forgets the rest.
PERSISTENCE, COMPUTE, ECC, MIG, POWER, CLOCKS = NAMES = (
    "persistence",
    "compute_mode",
    "ecc",
    "mig_layout",
    "power_limit",
    "locked_clocks",
)
WORDS = dict(zip(NAMES, ("persistence", "compute mode", "ECC", "MIG layout", "power limit", "clocks")))
ALL, ON, OFF, DEFAULT, UNLOCKED, NO_MIG = "all", "on", "off", "default", "unlocked", "none"
PROHIBITED = "prohibited"
COMPUTE_MODES = (DEFAULT, "exclusive_process", PROHIBITED)
SWITCHES = {
    **dict.fromkeys(("true", "yes", "on", "1", "enabled"), ON),
    **dict.fromkeys(("false", "no", "off", "0", "disabled"), OFF),
}
PROFILE = re.compile(r"([1-9])g\.([1-9][0-9]{0,3})gb(?:[+-][a-z.]{1,10})?")
ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
UUID = re.compile(r"gpu-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _power(text: str) -> str | None:
    if found := re.fullmatch(r"([1-9][0-9]{0,3}(?:\.[0-9]{1,2})?) ?w?", text):
        return f"{float(found[1]):g}"
    return text if text == DEFAULT else None


def _clocks(text: str) -> str | None:
    if found := re.fullmatch(r"([1-9][0-9]{0,3})(?: ?[-,] ?([1-9][0-9]{0,3}))?(?: ?mhz)?", text):
        low, high = int(found[1]), int(found[2] or found[1])
        return f"{low}-{high}" if low <= high else None
    return UNLOCKED if text in (UNLOCKED, DEFAULT) else None


def _compute_mode(text: str) -> str | None:
    mode = re.sub("[- ]", "_", text)
    return mode if mode in COMPUTE_MODES else None


def _layout(text: str) -> str | None:
    if text == NO_MIG or SWITCHES.get(text) == OFF:
        return NO_MIG
    names = re.split(" ?, ?", text)
    return layout_of(names) if all(map(PROFILE.fullmatch, names)) else None


READERS: dict[str, tuple[Callable[[str], str | None], str]] = {
    PERSISTENCE: (SWITCHES.get, "Write true or false."),
    COMPUTE: (_compute_mode, f"Write one of: {', '.join(COMPUTE_MODES)}."),
    ECC: (SWITCHES.get, "Write true or false."),
    MIG: (_layout, "List each instance's profile, as in [3g.40gb, 2g.20gb, 2g.20gb], or write none."),
    POWER: (_power, "Write a number of watts, or default."),
    CLOCKS: (_clocks, "Write a clock in MHz, a range such as 1200-1410, or unlocked."),
}


def parse(setting: str, name: str, value: object) -> dict[str, str]:
    """Read one value for all GPUs, or a mapping of selectors to values. A blank one leaves its GPUs alone."""
    rules: dict[str, str] = {}
    for key, item in value.items() if isinstance(value, Mapping) else [(ALL, value)]:
        selector = _selector(name, key)
        read = _value(setting, f"{name} for {selector}" if isinstance(value, Mapping) else name, item)
        if rules.setdefault(selector, read) != read:
            raise Refusal("invalid_setting", f"{name} has two values for {selector}.", remedy="Keep one of them.")
    return dict(sorted(rules.items())) if any(rules.values()) else {}


def _selector(name: str, key: object) -> str:
    text = str(key).strip().lower()
    if ADDRESS.fullmatch(text):
        return pci.address_in(text) or text
    if UUID.fullmatch(text):
        return f"GPU-{text[4:]}"
    # YAML reads some addresses as numbers, and nvidia-smi's index changes when a GPU goes missing.
    is_model = re.fullmatch(r"[a-z0-9][a-z0-9 _-]{1,63}", text) and not re.fullmatch(r"\d\d|gpu-.*|default", text)
    if not is_model or isinstance(key, bool) or key is None:
        remedy = 'Choose GPUs by words of their name (H100), a quoted PCI address ("0000:1a:00.0"), a UUID, or all.'
        raise Refusal("invalid_setting", f"{name} has the key {shown(key)}.", remedy=remedy)
    return " ".join(_words(text))


def _value(setting: str, name: str, value: object) -> str:
    items = value if isinstance(value, (list, tuple)) else [value]
    text = " ".join(",".join(map(str, items)).lower().split())
    if value is None or (isinstance(value, str) and not text):
        return ""
    read, advice = READERS[setting]
    if not (found := read(text)):
        raise Refusal("invalid_setting", f"{name} is {shown(value)}.", remedy=advice)
    return found


def select(rules: Rules, setting: str, model: str, address: str, uuid: str) -> str:
    """Return a GPU's value, or "". Its UUID outranks its address, that the most words of its name, and those `all`."""
    values, name = rules.get(setting, {}), set(_words(model))
    if exact := next((key for key in (uuid, address) if key in values), None):
        return values[exact]
    fitting = [key for key in values if set(key.split()) <= name]
    best = [key for key in fitting if len(key.split()) == max(len(each.split()) for each in fitting)]
    if len({values[key] for key in best}) > 1:
        evidence = f"gpu_settings_{setting} has different values for {some(best)}, and the {model} is each of those."
        raise Refusal("invalid_setting", evidence, remedy="Add a key with more words of its name.")
    return values[best[0]] if best else values.get(ALL, "")


def layout_of(profiles: list[str]) -> str:
    """The largest come first: smaller instances that were made before them could leave no room."""
    return ",".join(sorted(profiles, key=lambda name: (*map(int, re.findall(r"\d+", name)[:2]), name), reverse=True))


def profiles_in(layout: str) -> list[str]:
    return [found[0] for found in PROFILE.finditer(layout)]


def worded(setting: str, value: str) -> str:
    unit = {POWER: " W", CLOCKS: " MHz"}.get(setting, "") if value[:1].isdigit() else ""
    return f"{WORDS[setting]} {value}{unit}"


def describe(rules: Rules) -> str:
    return ", ".join(
        worded(setting, value) + ("" if selector == ALL else f" on {selector}")
        for setting in NAMES
        for selector, value in sorted(rules.get(setting, {}).items())
        if value
    )


def _words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", text.lower())
