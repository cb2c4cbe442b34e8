"""One fabric, for one term: it carries out the engine's effects, and answers its looks."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Final, NamedTuple

from tenure.client import wire
from tenure.drivers.fabric import FabricDriver, Inventory, UnreadableError
from tenure.engine import messages as m
from tenure.model.events import EffectIntended
from tenure.service.fabrics.agents import Agents
from tenure.service.fabrics.facts import Facts, host_view
from tenure.service.fabrics.grounds import Grounds, destination
from tenure.service.fabrics.term import Term
from tenure.service.fabrics.writer import Writer

LOOK_EVERY_S = 10.0
_QUICKEST_LOOK_S: Final = 0.25
_REPORTS_WITHIN_S: Final = 3
_LONGEST_PAUSE_S: Final = 10

_log = logging.getLogger(__name__)


class _Reading(NamedTuple):
    inventory: Inventory
    foreign_edit: bool
    edit_open: bool
    staged: bool


class Link:
    def __init__(
        self,
        name: str,
        driver: FabricDriver,
        term: Term,
        agents: Agents,
        tell: Callable[[m.Observation], None],
        *,
        emulated: bool,
    ) -> None:
        self._name, self._driver, self._term, self._agents, self._tell = name, driver, term, agents, tell
        self._emulated, self._writer = emulated, Writer(driver, term, agents)
        self.writing, self._asked = threading.Lock(), threading.Event()
        self._look = self._sending = self._refusals = 0
        self._patience = LOOK_EVERY_S
        self._trouble: str | None = None
        self.taken_back = 0
        """The last detach whose card its host is to look for again, since no call can now unplug it."""
        self.inventory: Inventory | None = None
        self.showed_staged: list[bool] = []
        """While it is being qualified: whether each change was listed before its commit."""
        self.stranger: Callable[[str, list[wire.GpuReport]], dict[str, str]] = lambda *_: {}
        """While a GPU's UUID is being learnt: which of a host's cards to take for it."""
        term.start(f"looking at {name}", self._keep_looking)

    def _facts(self) -> Facts:
        facts = self._term.ask(lambda leader: Facts.of(leader, self._name))
        self._driver.follow([facts.fabric.machine(host) for host in facts.fabric.slots])
        return facts

    # Effects.

    def send(self, effect: EffectIntended) -> None:
        self._sending = effect.effect
        self._term.start(f"effect {effect.effect}", lambda: self._send(effect))

    def _send(self, effect: EffectIntended) -> None:
        # The engine tries a refused effect again at once, and a fabric that keeps refusing needs a rest.
        self._term.pause(min(_LONGEST_PAUSE_S, (2**self._refusals - 1) / 4))
        replied = m.Replied(effect.effect, "lost", "the server failed while making the call")
        try:
            with self.writing:
                facts = self._facts()
                replied = self._writer.carry_out(facts, effect, lambda: self._note_staging(facts, effect))
        finally:
            self._refusals = min(self._refusals + 1, 8) if replied.reply == "refused" else 0
            self._sending, self._patience = 0, _QUICKEST_LOOK_S
            self._tell(replied)

    def _note_staging(self, facts: Facts, effect: EffectIntended) -> None:
        if facts.known.qualifying:
            self.showed_staged.append(True)
            with suppress(UnreadableError):
                self.showed_staged[-1] = facts.listed(self._read())[effect.gpu] == destination(effect)

    # Looks.

    def look(self, number: int) -> None:
        self._look = number
        self._asked.set()

    def _keep_looking(self) -> None:
        """A fabric tells of no change, so it is looked at now and then, and soon after a call."""
        while not self._term.over.is_set():
            if not self._asked.wait(min(self._patience, LOOK_EVERY_S)):
                self._patience *= 2
                self._tell(m.FabricStirred(self._name))
                self._asked.wait(LOOK_EVERY_S)
            if self._asked.is_set():
                self._asked.clear()
                self._patience = min(self._patience, LOOK_EVERY_S)
                self._tell(self._view(self._look))

    def _view(self, look: int) -> m.FabricView:
        quiet = not self._sending and self.writing.acquire(blocking=False)
        try:
            facts = self._facts()
            reading = (
                self._examine(facts) if quiet else _Reading(self._read(), facts.foreign_edit, True, True)
            )
        except Exception as error:
            self._term.pause(0)
            if self._trouble != (trouble := str(error)):
                _log.error(
                    "a fabric cannot be read",
                    extra={"fabric": self._name, "cause": trouble},
                    exc_info=not isinstance(error, UnreadableError),
                )
            self._trouble = trouble
            return m.FabricView(self._name, look, None, {}, {}, False)
        finally:
            if quiet:
                self.writing.release()
        self._trouble = None
        reports = self._agents.fresh(facts.fabric.slots, _REPORTS_WITHIN_S)
        hosts = {
            host: host_view(each.gpus, self.stranger(host, each.gpus) | facts.uuids)
            for host, each in reports.items()
            if each.gpus is not None
        }
        versions = {**(facts.known.versions or {}), **reading.inventory.versions}
        versions |= {
            f"{host}/{part}": v for host, each in reports.items() for part, v in each.versions.items()
        }
        return m.FabricView(
            self._name,
            look,
            facts.listed(reading.inventory),
            hosts,
            versions,
            *reading[1:],
            facts.mistaken(reading.inventory, reports.values()),
        )

    def _read(self) -> Inventory:
        inventory = self._driver.inventory()
        if inventory.emulated != self._emulated:
            ledger = "an emulated" if self._emulated else "a real"
            raise UnreadableError(
                f"it is {'an' if inventory.emulated else 'no'} emulator, and this is {ledger} pool"
            )
        self.inventory = inventory
        return inventory

    def _examine(self, facts: Facts) -> _Reading:
        """Reads the inventory. If what it shows would count for something, proves that no edit is open."""
        inventory, edits, effect = self._read(), facts.known.edits, facts.known.effect
        if effect and not effect.reply and effect.intent.epoch < facts.epoch and edits.never_opened():
            cause = "its leader stopped before any call took effect"
            self._tell(m.Replied(effect.intent.effect, "refused", cause))
        grounds, foreign = Grounds(facts, facts.listed(inventory), not self._writer.has_edits), False
        if grounds.needs_a_probe:
            if self._writer.probe(facts):
                inventory = self._read()
                grounds = Grounds(facts, facts.listed(inventory), True)
            else:
                foreign = not effect or edits.edit == "closed"
        if effect and (grounds.settles or grounds.untouched):
            self.taken_back = effect.intent.effect
        return _Reading(inventory, foreign, not grounds.settles, not grounds.committed)
