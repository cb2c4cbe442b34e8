"""Switches, spelt alike on the command line, in Python and over HTTP: `NAME`, or `NAME=WORD,WORD`.

Each one reads all of its words before it changes anything. Its caller holds the lock.
"""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Final

from tenure.emulators.liqid.director import Director
from tenure.emulators.liqid.envelope import RefusedError
from tenure.emulators.liqid.faults import CALLS, REPLIES, Fault, Hold
from tenure.emulators.liqid.log import Log
from tenure.emulators.liqid.logins import Logins
from tenure.emulators.liqid.writes import Writes
from tenure.emulators.rack import new_uuid
from tenure.formats.spelling import SpellingError, quoted, suggestion
from tenure.formats.times import parse_duration
from tenure.model.errors import InputError, Problem
from tenure.model.time import DAY, SECOND, Duration

_LATE: Final = 5 * SECOND


@dataclass
class Parts:
    director: Director
    writes: Writes
    logins: Logins
    log: Log
    lock: threading.Condition


class _Words:
    """They may come in any order: each is known by what it is."""

    def __init__(self, text: str) -> None:
        self.text, self.value = text, text.partition("=")[2]
        self._left = self.value.split(",") if self.value else []
        self._offered: list[str] = []

    def pick(self, choices: Collection[str]) -> str | None:
        self._offered += choices
        return self._take(choices.__contains__)

    def need(self, choices: Collection[str]) -> str:
        if word := self.pick(choices):
            return word
        self.end()
        raise SpellingError("it needs a value", suggestion("", choices))

    def free(self, what: str) -> str:
        if word := self._take(bool):
            return word
        raise SpellingError(f"it needs {what}")

    def on(self) -> bool:
        return self.pick(("on", "off")) != "off"

    def aim(self, calls: Collection[str], call: str) -> tuple[str, int]:
        nth = int(self._take(lambda word: word.isdecimal() and len(word) < 10) or 1)
        if not nth:
            raise SpellingError("calls count from 1, which is the next")
        return self.pick(calls) or call, nth

    def delay(self) -> Duration:
        word = self._take(lambda word: word[:1].isdecimal())
        if (delay := parse_duration(word) if word else _LATE) > DAY:
            raise SpellingError("a write can be a day late at most")
        return delay

    def end(self) -> None:
        if self._left:
            remedy = suggestion(self._left[0], self._offered) if self._offered else None
            raise SpellingError(f"{quoted(self._left[0])} means nothing here", remedy)

    def _take(self, fits: Callable[[str], bool]) -> str | None:
        word = next(filter(fits, self._left), None)
        if word is not None:
            self._left.remove(word)
        return word


def _fault(
    parts: Parts, words: _Words, fault: Fault, calls: Collection[str] = CALLS, call: str = "reprogram"
) -> None:
    call, nth = words.aim(calls, call)
    reply = words.pick(REPLIES if fault.reply in REPLIES else ()) or fault.reply
    late = None if fault.late is None else words.delay()
    words.end()
    parts.writes.faults.aim(call, nth, Fault(fault.effect, reply, late, words.text))


def _partly(parts: Parts, words: _Words) -> None:
    _fault(parts, words, Fault(words.pick(("listed", "plugged")) or "listed"), ("reprogram",))


def _task(parts: Parts, words: _Words) -> None:
    ends = {
        "succeeds": Fault(reply="task"),
        "fails": Fault("none", "task"),
        "vanishes": Fault(reply="vanishing-task"),
    }
    _fault(parts, words, ends[words.pick(ends) or "succeeds"])


def _hold(parts: Parts, words: _Words, when: str) -> None:
    call, nth = words.aim(CALLS, "write")
    words.end()
    parts.writes.gates[when].aim(call, nth, Hold(parts.lock))


def _free(parts: Parts, words: _Words, how: Callable[[Hold], None]) -> None:
    words.end()
    if not parts.writes.held:
        raise SpellingError("no write is held")
    for hold in list(parts.writes.held):
        how(hold)


def _land(parts: Parts, words: _Words) -> None:
    words.end()
    parts.writes.land()


def _setting(parts: Parts, words: _Words, name: str, values: dict[str, object] | None = None) -> None:
    value = values[words.need(values)] if values else words.on()
    words.end()
    setattr(parts.director.settings, name, value)


def _blank_serial(parts: Parts, words: _Words) -> None:
    on = words.on()
    words.end()
    parts.director.rack.blank_serials = on


def _hosts(parts: Parts, words: _Words, name: str, what: str | None = None) -> None:
    hosts = parts.director.rack.hosts
    host, value = words.pick(hosts), words.free(what) if what else words.on()
    words.end()
    for each in [host] if host else hosts:
        setattr(hosts[each], name, value)


def _director_version(parts: Parts, words: _Words) -> None:
    version = words.free("a version")
    words.end()
    parts.director.versions["liqid-director"] = version


def _swap_card(parts: Parts, words: _Words) -> None:
    cards = parts.director.rack.cards
    card, later = cards[words.need(cards)], words.pick(("on-attach",))
    other = None if later else words.pick(cards)
    words.end()
    if later:
        card.swap_on_attach = True
    elif other:
        card.uuid, cards[other].uuid = cards[other].uuid, card.uuid
        card.model, cards[other].model = cards[other].model, card.model
    else:
        card.uuid = new_uuid()


def _move(parts: Parts, words: _Words) -> None:
    gpu, host = words.need(parts.director.rack.cards), words.pick(parts.director.rack.hosts)
    words.end()
    parts.director.move(gpu, host)


def _foreign_edit(parts: Parts, words: _Words) -> None:
    director = parts.director
    host = words.pick(director.rack.hosts) or next(iter(director.rack.hosts))
    gpu = words.pick(director.rack.cards)
    words.end()
    director.open(host, foreign=True)
    try:
        if gpu:
            director.stage(host, gpu, attach=director.listed[gpu] != host)
    except RefusedError:
        director.edit = None
        raise


def _close_edit(parts: Parts, words: _Words) -> None:
    commit, edit = words.pick(("cancel", "commit")) == "commit", parts.director.edit
    words.end()
    if edit and commit:
        parts.director.commit(edit)
    elif edit:
        edit.committing, parts.director.edit = False, None
    if not (edit and edit.foreign):
        parts.log.fence()


def _revoke(parts: Parts, words: _Words) -> None:
    if words.value not in parts.logins.labels():
        raise SpellingError("no key was issued to that label", suggestion(words.value, parts.logins.keys))
    parts.logins.keys.pop(words.value, None)
    parts.log.fence(words.value)


def _restart(parts: Parts, words: _Words) -> None:
    words.end()
    parts.writes.kill()
    parts.director.restart()
    if not parts.director.settings.keys_survive_restart:
        parts.logins.keys.clear()
    parts.log.fence()


SWITCHES: Final[dict[str, Callable[[Parts, _Words], None]]] = {
    "drop-reply": partial(_fault, fault=Fault(reply="dropped")),
    "apply-late": partial(_fault, fault=Fault(reply="dropped", late=_LATE)),
    "apply-partly": _partly,
    "never-apply": partial(_fault, fault=Fault("none", "dropped")),
    "task": _task,
    "bad-json": partial(_fault, fault=Fault(reply="garbled")),
    "refuse": partial(_fault, fault=Fault("refused")),
    "edit-left-open": partial(_fault, fault=Fault("left-open"), calls=("reprogram", "cancel")),
    "key-revoked": partial(_fault, fault=Fault("revoked")),
    "hold-before": partial(_hold, when="before"),
    "hold-after": partial(_hold, when="after"),
    "let-go": partial(_free, how=Hold.go),
    "let-drop": partial(_free, how=Hold.drop),
    "land": _land,
    "inventory": partial(_setting, name="shows_staged", values={"staged": True, "committed": False}),
    "group-lists": partial(_setting, name="group_lists_free_only", values={"all": False, "free": True}),
    "errors-under": partial(_setting, name="error_status", values={"200": 200, "500": 500, "4xx": None}),
    "cancel-refused": partial(_setting, name="cancel_refused"),
    "cancel-race": partial(
        _setting, name="race_winner", values={"commit": "commit", "cancel": "cancel", "off": None}
    ),
    "edit-survives-restart": partial(_setting, name="edit_survives_restart"),
    "keys-survive-restart": partial(_setting, name="keys_survive_restart"),
    "blank-serial": _blank_serial,
    "swap-card": _swap_card,
    "move": _move,
    "foreign-edit": _foreign_edit,
    "director-version": _director_version,
    "driver-version": partial(_hosts, name="driver", what="a version"),
    "kernel-version": partial(_hosts, name="kernel", what="a version"),
    "host-never-ready": partial(_hosts, name="never_ready"),
    "host-unhealthy": partial(_hosts, name="unhealthy"),
    "host-blind": partial(_hosts, name="blind"),
    "host-sees-nothing": partial(_hosts, name="sees_nothing"),
    "restart": _restart,
    "revoke": _revoke,
    "close-edit": _close_edit,
}


def throw(parts: Parts, text: str) -> None:
    name = text.partition("=")[0]
    if name not in SWITCHES:
        raise InputError(Problem(f"there is no switch {quoted(name)}", suggestion(name, SWITCHES)))
    try:
        SWITCHES[name](parts, _Words(text))
    except (SpellingError, RefusedError) as error:
        raise InputError(Problem(f"switch {quoted(text)}: {error}", getattr(error, "remedy", None))) from None
