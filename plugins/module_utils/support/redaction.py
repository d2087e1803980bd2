"""Blanking secrets in text that others wrote, before it is stored or leaves the host."""

from __future__ import annotations

import re
from typing import Any

from ..basics.findings import without_credentials

BLANK = "***"
_WORD = (
    r"(?:passw(?:or)?d|passphrase|secret|token|credentials?|cookie|(?:api|access|private|secret|client|license|account)"
    r"[-_]?key|(?<![a-z])(?:auth|pass|pwd|creds)|_key|dockerconfigjson)(?:[-_]?(?:data|id|value))?"
)
# Logs quote what they quote, so the quotation marks may be escaped. One that is never closed takes the rest.
_VALUE = r"""(?:\\+"(?:(?!\\+").)*(?:\\+")?|"(?:\\.|[^"\\])*"?|'[^']*'?|\S+)"""
# The first group of each is kept. No pattern may match inside base64, in which NVIDIA's report has its dumps.
_PATTERNS = [
    re.compile(each, re.IGNORECASE)
    for each in (
        r"( ; COMMAND=\S+ | Invoked with | CMD \(\S+ ).*",  # The arguments that sudo, Ansible and cron log.
        r"""(authorization\\*["']?\s*[:=]\s*).*""",
        r"(\bbearer\s+)[\w.~+/=-]{8,}",
        rf"""({_WORD}\\*["']?,\s*\\*["']?value\\*["']?:\s*){_VALUE}""",  # A variable in a pod's spec.
        rf"""({_WORD}\\*["']?[ \t]*(?:=(?!=)|:)[ \t]*){_VALUE}""",
        rf"((?<!\S)--?[\w-]{{0,40}}?{_WORD}\s+)(?!-){_VALUE}",
        r"(\blogin\s+\S+\s+password\s+)\S+",  # netrc, and apt's auth.conf.
        rf"(\b(?:ipmitool|sshpass|login)\b.{{0,300}}?\s-p ?){_VALUE}",
        rf"(\bcurl\b.{{0,300}}?\s(?:-u|--(?:proxy-)?user)[ =]){_VALUE}",
        r"([?&](?:sig|signature|x-amz-signature|key)=)[^\s&\"']+",
        r"(_proxy=)(?![\w]+://)[^\s@]+:\S+(?=@)",
        r"()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",  # A JSON web token, such as a service account's.
        r"()\b(?:hf_|gh[opsu]_|github_pat_|glpat-|nvapi-|xox[abp]-)[\w-]{20,}",
    )
]
# Few lines have any of these, and looking for them is many times faster than the patterns.
_HINTS = re.compile(
    r"pass|secret|token|cred|cookie|key|auth|pwd|dockerconfig|command=|invoked|cmd \(|bearer|ipmitool|login|curl|sig|@"
    r"|eyj|hf_|gh._|github_|glpat|nvapi|xox"
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----)(?:.{0,20000}?(?=-----END )|.{0,4000})", re.DOTALL
)
LONGEST_LINE = 8192
"""The rest of a longer line with a hint is left out, since some patterns are slow on very long ones."""


def redact(text: str) -> str:
    lines = _PRIVATE_KEY.sub(rf"\1{BLANK}", text).split("\n")
    return "\n".join(_line(each) if _HINTS.search(each.lower()) else each for each in lines)


def redact_data(data: Any) -> Any:
    """The same for each text in what is to become JSON, which the patterns would break."""
    if isinstance(data, dict):
        return {key: redact_data(each) for key, each in data.items()}
    if isinstance(data, list):
        return [redact_data(each) for each in data]
    return redact(data) if isinstance(data, str) else data


def _line(line: str) -> str:
    kept = line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE].rpartition(" ")[0] + " [...]"
    kept = without_credentials(kept)
    for pattern in _PATTERNS:
        kept = pattern.sub(rf"\1{BLANK}", kept)
    return kept
