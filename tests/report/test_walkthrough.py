"""The commands of docs/segmentation.md run, and print what the page shows."""

import re
import runpy
import shlex
from pathlib import Path

from commands import run

ROOT = Path(__file__).parents[2]


def wording(text):
    """Without the figures, which depend on numpy's random numbers."""
    return " ".join(re.sub(r"\d[\d,]*\.\d+|\d+,\d+|\d{2,}", "#", text).split())


def test_the_commands_print_what_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/segmentation.md").read_text("utf-8").replace("\\\n", "")
    (script, _), *steps = re.findall(r"^```console\n\$ (.*?)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    runpy.run_path(str(ROOT / script.removeprefix("python ")), run_name="__main__")

    for command, shown in steps:
        result = run(*shlex.split(command)[1:])

        printed = wording(result.stdout + result.stderr)
        assert [line for line in shown.splitlines() if wording(line.removesuffix("...")) not in printed] == []
    assert "Bargain hunters" in Path("february.html").read_text("utf-8")
