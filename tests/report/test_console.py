import io

import pytest

from tenure.report.console import console, figures, heading, table, verdict
from tenure.report.marks import Tone


def printed(capsys, name):
    out = console()
    out.print(name, heading(name, name), verdict(Tone.BAD, name))
    out.print(table(name, figures(name), rows=[(name, name)]))
    return capsys.readouterr().out


@pytest.mark.parametrize("name", ["[bold]x[/bold]", "[/]", ":smile:", "[link=x]y"])
def test_markup_in_a_name_is_shown_as_typed(capsys, name):
    assert printed(capsys, name).count(name) == 8


@pytest.mark.parametrize(
    ("name", "shown"), [("\x1b[2J", r"\x1b[2J"), ("a\rb", r"a\rb"), ("\u202e1", r"\u202e1")]
)
def test_a_name_cannot_steer_the_terminal(capsys, name, shown):
    assert printed(capsys, name).count(shown) == 8


def test_a_terminal_without_unicode_still_tells_kept_from_unknown(monkeypatch):
    monkeypatch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    console().print(verdict(Tone.GOOD, "Kept"), "学")
    assert stdout.buffer.getvalue() == b"+ Kept \\u5b66\n"
