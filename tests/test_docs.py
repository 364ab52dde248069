"""The documentation is run: each page's Python blocks in order, and its links."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def python_blocks(page):
    """Each block, padded so that a traceback gives its line in the page."""
    text = page.read_text()
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield "\n" * text.count("\n", 0, block.start(1)) + block[1]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if any(python_blocks(page))], ids=name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, block in enumerate(python_blocks(page)):
        exec(compile(block, page, "exec"), names)
        if page == ROOT / "README.md" and number == 0:
            assert names["score"] > 0.8, "the first example must really learn"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / (file or page.name)
        assert target.exists()
        assert not heading or heading in anchors(target)


def test_the_api_reference_matches_the_docstrings():
    built = runpy.run_path(str(ROOT / "docs/build_reference.py"))["page"]()
    assert built == (ROOT / "docs/api.md").read_text(), "run python docs/build_reference.py"
