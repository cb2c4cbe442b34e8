"""The tutorial, pasted from top to bottom into one real shell."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise

import pytest

from tests.docs.addresses import reaches_out
from tests.docs.pages import ROOT, TUTORIAL, blocks, lines

NEXT_BLOCK = "-- the next block --"


def paste(scripts, folder):
    """What each script printed, with a line for each command that failed."""
    # Were the server not to start, the next block would call the default address.
    between = f'echo \'{NEXT_BLOCK}\'; [ -z "$!" ] || [ -n "$TENURE_URL" ] || exit\n'
    script = "trap 'echo \"FAILED $?: $BASH_COMMAND\"' ERR\n" + between.join(scripts)
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "FORCE_COLOR")}
    with (folder / "printed").open("w") as printed:
        options = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
        shell = subprocess.Popen(["bash", "-c", script], cwd=folder, env=env, process_group=0, **options)
        try:
            shell.wait(300)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
    return (folder / "printed").read_text().split(NEXT_BLOCK)


def first_missing(shown, printed):
    """The shown lines must come in order. Spacing is free, and `…` is anything."""
    printed, position = " ".join(printed.split()), 0
    for line in filter(str.strip, shown.splitlines()):
        words = ".*?".join(map(re.escape, " ".join(line.split()).split("…")))
        if not (match := re.compile(rf"(?<!\S){words}(?!\S)").search(printed, position)):
            return line
        position = match.end()
    return None


@pytest.mark.skipif(sys.platform != "linux", reason="the server needs Linux")
def test_the_tutorial_prints_what_it_shows(tmp_path):
    scripts = [each.text for each in blocks(TUTORIAL, "sh")]
    assert [line for each in scripts for line in lines(each) if reaches_out(line, started=())] == []
    (tmp_path / ".venv").symlink_to(sys.prefix)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    printed = dict(zip(scripts, paste(scripts, tmp_path), strict=False))

    everything = "".join(printed.values())
    assert re.findall("FAILED (.*)", everything) == ["1: tenure check oversold.yaml"], everything
    for script, shown in pairwise(blocks(TUTORIAL)):
        if shown.language != "sh":
            assert first_missing(shown.text, printed[script.text]) is None, printed[script.text]


@pytest.mark.parametrize("shown", ["Total 79.0", "otal 79.04", "Total 79.04\nWork 76.80", "Work … 76.81"])
def test_output_that_differs_is_caught(shown):
    assert first_missing(shown, "Work  burst  76.80\nTotal   79.04")
