import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from tenure import cli
from tests.cli.commands import COMMANDS, EVERY

LISTED = {name: summary for step in cli.STEPS.values() for name, summary in step.items()}


def help_of(name=""):
    done = CliRunner().invoke(cli.main, [*name.split(), "--help"], prog_name="tenure", terminal_width=78)
    assert done.exit_code == 0
    return done.stdout


def test_every_module_is_a_listed_command():
    modules = {each.stem.rstrip("_") for each in Path(cli.__file__).parent.glob("[a-z]*.py")}
    assert modules == set(LISTED)


def test_each_command_has_one_aligned_line_within_80_columns():
    lines = help_of().splitlines()
    rows = [f"  {name:12}{summary}" for name, summary in LISTED.items()]
    assert [row for row in rows if row not in lines] == []
    assert max(map(len, lines)) < 80


def test_the_commands_to_try_first_work(tenure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in help_of().partition("Try this first")[2].splitlines()[1:]:
        assert tenure(*shlex.split(line)[1:]).exit_code == 0
    assert (tmp_path / "results/report.html").exists()


def test_help_loads_no_command_and_no_package_but_click():
    script = """
import sys
before = set(sys.modules)
from tenure.cli import main
main(["--help"], standalone_mode=False)
new = {each for each in set(sys.modules) - before if each.partition(".")[0] not in sys.stdlib_module_names}
print(*sorted(each for each in new if not each.startswith("click")), file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.split() == ["tenure", "tenure.cli"]


@pytest.mark.parametrize(
    ("typed", "meant"), [("rehease", "rehearse"), ("Verfy", "verify"), ("job", "jobs"), ("help", "--help")]
)
def test_a_mistyped_command_suggests_the_nearest(tenure, typed, meant):
    done = tenure(typed)
    assert (done.exit_code, f"No such command '{typed}'. Did you mean '{meant}'" in done.stderr) == (2, True)


def test_a_word_like_no_command_gets_no_guess(tenure):
    assert tenure("xyzzy").stderr.endswith("No such command 'xyzzy'.\n")


def test_every_command_has_json():
    assert [name for name, each in COMMANDS.items() if not any("--json" in p.opts for p in each.params)] == []


def test_every_command_shows_an_example_of_itself():
    assert [name for name in COMMANDS if f"tenure {name}" not in help_of(name).partition("Example")[2]] == []


def test_every_option_has_help():
    options = [(name, p) for name, each in EVERY.items() for p in each.params if isinstance(p, click.Option)]
    assert [
        f"{name} {option.opts[0]}" for name, option in options if not (option.help or option.hidden)
    ] == []


def test_no_group_cuts_a_summary_short():
    listings = {name: help_of(name).partition("\nCommands:\n")[2] for name in EVERY.keys() - COMMANDS.keys()}
    cut = [
        f"{name} {line.strip()}"
        for name, text in listings.items()
        for line in text.splitlines()
        if line.endswith("...")
    ]
    assert sorted(cut) == []
