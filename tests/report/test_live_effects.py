import re
import shlex

import pytest

from tenure.cli.resolve import command
from tenure.client import wire
from tenure.report.live_effects import print_effects

AT = "2026-01-01T00:00:00Z"
CALL = {"at": AT, "call": "commit", "host": "h1", "probe": False, "sender": "s1", "reply": None, "detail": ""}
DRIFT = dict.fromkeys(
    ("effect", "kind", "host", "sent", "inventory_shows", "host_shows", "proposed_by", "fence")
)
UNKNOWN = {"effect": 7, "kind": "attach", "host": "h1", "sent": AT, "calls": [CALL]}


@pytest.fixture
def shown(capsys):
    def show(**fields):
        doubt = {"gpu": "g1", "fabric": "f", "cause": "no reply"} | DRIFT | fields
        print_effects([wire.Quarantine.model_validate(doubt)])
        return capsys.readouterr().out

    return show


@pytest.mark.parametrize("stage", [{}, {"proposed_by": "ada", "fence": "dead"}, {"resolved": True}])
@pytest.mark.parametrize("edit", ["closed", "unclear"])
def test_only_an_unclear_edit_is_left_to_the_operator_at_each_stage(shown, stage, edit):
    text = shown(**UNKNOWN, **stage, edit=edit)
    assert ("close it there" in text) == (edit == "unclear")
    assert ("--fence" in text) == (not stage)
    assert ("tenure resolve" in text) == ("resolved" not in stage)


def test_what_was_not_heard_or_seen_is_said_to_be_so(shown):
    text = " ".join(shown(**UNKNOWN).split())
    assert "commit h1 ? none recorded" in text
    assert "The fabric shows not yet seen The host shows not yet seen" in text


def test_every_sender_is_named_for_fencing(shown):
    probe = CALL | {"call": "open", "probe": True, "sender": "s2"}
    assert re.findall("Director: (.+)", shown(**UNKNOWN | {"calls": [CALL, CALL, probe]})) == ["s1", "s2"]


def test_a_gpu_that_was_moved_by_another_stops_no_other_move(shown):
    text = shown()
    assert "who moved g1" in text
    assert "are stopped" not in text


@pytest.mark.parametrize("gpu", ["it's $HOME; [red]x", "--help"])
def test_the_next_commands_name_the_gpu_whatever_it_is_called(shown, gpu):
    lines = re.findall(r"^ +tenure resolve (.+)", shown(**UNKNOWN, gpu=gpu), re.MULTILINE)
    parsed = [command.make_context("resolve", shlex.split(line)).params for line in lines]
    assert [(each["gpu"], each["fence"]) for each in parsed] == [(gpu, "EVIDENCE"), (gpu, None)]


def test_the_directors_text_cannot_steer_the_terminal(shown):
    assert "\\x1b[2J[red]" in shown(**UNKNOWN | {"calls": [CALL | {"detail": "\x1b[2J[red]"}]})


def test_only_a_fabrics_own_prerequisites_are_explained(capsys):
    print_effects([], ["cooling", "inventory:f:1"])
    text = capsys.readouterr().out
    assert "Fabric f:1: its inventory cannot be read" in text
    assert "cooling" not in text
