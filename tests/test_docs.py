"""The manual's code and the examples run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
EXAMPLES = sorted(TOP.glob("examples/[!_]*.py"))


def code_of(text):
    """The page's blocks in order, each on the lines that it has in the page."""
    code = ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


def run(arguments, folder):
    search = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(TOP)]))
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "Agg", "PYTHONPATH": search},
        capture_output=True,
        text=True,
        timeout=600,
    )


def test_blocks_keep_their_line_numbers():
    text = "# Title\n```python\na = 1\n```\n```sh\nls\n```\n```python\nb = a\n```\n"
    assert code_of(text).split("\n") == ["", "", "a = 1", "", "", "", "", "", "b = a", ""]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_of(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path):
    result = run(["-c", code_of(page.read_text("utf-8"))], tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.M | re.S)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.name)
def test_an_example_runs_or_asks_for_its_argument(script, tmp_path):
    result = run([str(script)], tmp_path)
    asked = result.returncode == 2 and "the following arguments are required" in result.stderr
    assert result.returncode == 0 or asked, result.stderr
