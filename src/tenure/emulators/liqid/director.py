"""What the Director believes: its listing and its one edit, with the refusals of Liqid's own test double.

It knows no HTTP and never waits. Its owner holds the lock.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from tenure.emulators.liqid.entities import Catalogue, Entity, history_item
from tenure.emulators.liqid.envelope import RefusedError, failure
from tenure.emulators.rack import Rack, Unplugged
from tenure.emulators.web import Response
from tenure.model.pool import Fabric
from tenure.model.time import Duration

Part: TypeAlias = Literal["listed", "plugged"]


@dataclass
class Settings:
    """Where the real Director's behaviour is not known."""

    shows_staged: bool = False
    group_lists_free_only: bool = False
    error_status: int | None = None
    cancel_refused: bool = False
    race_winner: str | None = None
    """Of a cancel that meets a commit under way. None refuses the cancel."""
    edit_survives_restart: bool = False
    keys_survive_restart: bool = True

    def refusing(self, error: RefusedError) -> Response:
        return failure(error, None if error.code == 401 else self.error_status)


@dataclass(eq=False)
class Edit:
    host: str
    foreign: bool = False
    staged: dict[str, str | None] = field(default_factory=dict)
    """Where each GPU is to go."""
    committing: bool = False
    used: bool = False
    """Something was staged in it at some time."""


class Director:
    def __init__(self, fabric: Fabric, rack: Rack) -> None:
        self.rack, self.catalogue, self.settings = rack, Catalogue(fabric), Settings()
        self.versions = {"tenure-emulator": "1", "liqid-director": "3.4.0-emulated"}
        self.listed: dict[str, str | None] = dict.fromkeys(rack.cards)
        self.history: dict[str, dict[str, Entity]] = {host: {} for host in fabric.slots}
        self.edit: Edit | None = None
        self.last_edit: Edit | None = None
        self._fabric = fabric
        self._list(rack.plugged())

    def shown(self) -> dict[str, str | None]:
        return self.listed | (self.edit.staged if self.edit and self.settings.shows_staged else {})

    def machine(self, host: str) -> Entity:
        return self.catalogue.machines[host].entity(list(self.history[host].values()))

    def open(self, host: str, *, foreign: bool = False) -> Edit:
        if self.edit:
            raise RefusedError(f"machine {self._name(self.edit.host)} is being edited", 409)
        self.edit = self.last_edit = Edit(host, foreign)
        return self.edit

    def stage(self, host: str, gpu: str, *, attach: bool) -> None:
        edit, device = self._idle_edit(host), self.catalogue.gpus[gpu].name
        if attach and self.listed[gpu] is not None:
            raise RefusedError(f"{device} is not in the group's free pool", 409)
        if not attach and self.listed[gpu] != host:
            raise RefusedError(f"machine {self._name(host)} does not have {device}", 409)
        staged = edit.staged | {gpu: host if attach else None}
        if attach and list((self.listed | staged).values()).count(host) > self._fabric.slots[host]:
            raise RefusedError(f"machine {self._name(host)} has no room for another GPU", 409)
        edit.staged, edit.used = staged, True

    def begin_commit(self, host: str) -> tuple[Edit, Duration]:
        edit, timing = self._idle_edit(host), self._fabric.timing
        edit.committing = True
        return edit, sum(timing.attach if to else timing.detach for to in edit.staged.values())

    def commit(
        self, edit: Edit, parts: Collection[Part] = ("listed", "plugged"), *, close: bool = True
    ) -> list[Unplugged]:
        staged, edit.staged, edit.committing = edit.staged, {}, False
        if close and self.edit is edit:
            self.edit = None
        if "listed" in parts:
            self._list(staged)
        pulled = [self.rack.plug(gpu, to) for gpu, to in staged.items() if "plugged" in parts]
        return [each for each in pulled if each]

    def cancel(self, host: str, *, close: bool = True) -> None:
        edit = self._edit_of(host) if self.settings.race_winner else self._idle_edit(host)
        if self.settings.cancel_refused:
            raise RefusedError("the edit cannot be cancelled", 409)
        if not (edit.committing and self.settings.race_winner == "commit"):
            edit.staged, edit.committing = {}, False
        if close:
            self.edit = None

    def move(self, gpu: str, host: str | None) -> None:
        self._list({gpu: host})
        self.rack.plug(gpu, host)

    def restart(self) -> None:
        self._list(self.rack.plugged())
        if self.edit:
            self.edit.committing = False
        if not self.settings.edit_survives_restart:
            self.edit = None

    def _list(self, changes: dict[str, str | None]) -> None:
        now = int(time.time())
        for gpu, to in changes.items():
            was, self.listed[gpu] = self.listed[gpu], to
            if was and was != to:
                self.history[was][gpu] |= {"dtime": now, "free": True}
            if to and was != to:
                self.history[to][gpu] = history_item(
                    self.catalogue.gpus[gpu], self.catalogue.machines[to], now
                )

    def _name(self, host: str) -> str:
        return self.catalogue.machines[host].name

    def _edit_of(self, host: str) -> Edit:
        if not self.edit or self.edit.host != host:
            raise RefusedError(f"machine {self._name(host)} is not being edited", 409)
        return self.edit

    def _idle_edit(self, host: str) -> Edit:
        edit = self._edit_of(host)
        if edit.committing:
            raise RefusedError(f"machine {self._name(host)} is being reprogrammed", 409)
        return edit
