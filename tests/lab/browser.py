"""Debian's Chromium, headless, for checking the HTML report."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from . import tools


@contextmanager
def page() -> Iterator[Page]:
    executable, environment = shutil.which("chromium"), dict(os.environ)
    if not executable:
        root = tools.debian_packages("chromium", "chromium", "fonts-dejavu-core")
        (root / "fonts.conf").write_text(f"<fontconfig><dir>{root}/usr/share/fonts</dir></fontconfig>")
        executable = str(root / "usr/lib/chromium/chromium")
        environment |= tools.variables_for(root) | {"FONTCONFIG_FILE": str(root / "fonts.conf")}
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=executable, env={**environment}, args=offline)
        yield browser.new_page(viewport={"width": 1100, "height": 600})
        browser.close()
