import json
import re
import sys
from pathlib import Path

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.basics.finding_table import SECTIONS, TABLE
from ansible_collections.baremetal.gpu.tools.generate_docs import PAGES, ROOT
from lab.shell import run


@pytest.mark.parametrize("page", PAGES)
def test_generated_pages_are_current(page):
    assert (ROOT / "docs" / page).read_text() == PAGES[page](), "run make docs"


def test_the_code_and_the_table_have_the_same_findings():
    source = "".join(path.read_text() for path in ROOT.glob("plugins/**/*.py") if path.parent.name != "codes")
    assert set(re.findall(r'(?:finding|Refusal)\(\s*"(\w+)"', source)) <= TABLE.keys()
    assert [code for code in TABLE if f'"{code}"' not in source] == []
    assert len(TABLE) == sum(map(len, SECTIONS.values()))


def test_links_between_pages_lead_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("roles/*/README.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert [link for link in links if not link.exists()] == []


def test_ansible_doc_renders_every_plugin():
    modules = [f"baremetal.gpu.{path.stem}" for path in ROOT.glob("plugins/modules/[a-z]*.py")]
    program = Path(sys.executable).with_name("ansible-doc")
    documented = json.loads(
        run(program, "--json", *modules, env={"ANSIBLE_COLLECTIONS_PATH": f"{ROOT}/collections"}).stdout
    )
    assert documented.keys() == set(modules)
    assert all(each["examples"] and "check_mode" in each["doc"]["attributes"] for each in documented.values())
