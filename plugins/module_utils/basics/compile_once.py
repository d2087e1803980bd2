"""Importing this halves what a host spends on compiling a module's other imports.

Ansible sends the sources in a zip file, and zipimport compiles each of them twice: first only to learn its file name.
"""

from __future__ import annotations

import zipimport
from functools import lru_cache

if _compile := getattr(zipimport, "_compile_source", None):
    zipimport._compile_source = lru_cache(maxsize=1)(_compile)  # type: ignore[attr-defined]
