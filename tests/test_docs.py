"""Runs the examples of the README and of each page under docs/, in order, in a scratch folder.

A `python` or `bash` block is run, and a page's Python blocks share their variables. A block whose
fence has `title="FILE"` is saved under that name instead. Any other block, such as `console`, is
only read.
"""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from thinkaloud.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")


def run_command(line):
    """In this process where no shell is needed, since starting Python and torch is slow."""
    words = shlex.split(line, comments=True)
    if not words:
        return
    needs_shell = any(word[0] in "|&<>;" or "$" in word for word in words if word)
    if words[0] == "thinkaloud" and not needs_shell:
        main(words[1:])
    elif words[0] == "python" and len(words) == 2:
        runpy.run_path(words[1], run_name="__main__")
    else:
        programs = shlex.quote(str(Path(sys.executable).parent))
        subprocess.run(
            ["bash", "-eo", "pipefail", "-c", f"PATH={programs}:$PATH; {line}"], check=True
        )


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, scratch):
    text = page.read_text("utf-8")
    links = LINK.findall(BLOCK.sub("", text))
    assert [link for link in links if not (page.parent / link).exists()] == []

    variables = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, title, code = block.groups()
        if title:
            (scratch / title).parent.mkdir(parents=True, exist_ok=True)
            (scratch / title).write_text(code, "utf-8")
        elif language == "python":
            above = "\n" * text.count(
                "\n", 0, block.start(3)
            )  # so tracebacks give the page's lines
            exec(compile(above + code, str(page), "exec"), variables)
        elif language == "bash":
            for line in code.replace("\\\n", " ").splitlines():
                run_command(line)
