"""What an import gives: a scenario, and all that had to be assumed to make it one."""

import textwrap
from functools import partial

from msgspec import Struct

from tenure.formats.writing import scenario_files
from tenure.model.scenario import Scenario


class Assumption(Struct, frozen=True):
    about: str
    assumed: str

    def __str__(self) -> str:
        return f"{self.about}: {self.assumed}"


class Imported(Struct, frozen=True, kw_only=True):
    source: str
    """What it was made from, with any credit that is owed."""
    scenario: Scenario
    assumptions: tuple[Assumption, ...]
    warnings: tuple[str, ...] = ()
    figures: dict[str, int | dict[str, int] | None] = {}
    """What this kind of source adds to the usual counts."""

    @property
    def unstated(self) -> list[str]:
        classes = self.scenario.contract.classes.values()
        return [f"classes.{terms.name}.{clause}" for terms in classes for clause in terms.unstated]

    def notes(self, width: int = 108) -> str:
        wrap = partial(textwrap.wrap, width=width, break_on_hyphens=False, break_long_words=False)
        lines = wrap(f"Imported from {self.source}")
        sections = {"Assumed:": self.assumptions, "Warnings:": self.warnings}
        for title, entries in sections.items():
            if entries:
                lines += ["", title]
            for entry in entries:
                lines += wrap(str(entry), initial_indent="- ", subsequent_indent="  ")
        return "\n".join(lines)

    def files(self) -> dict[str, str]:
        """The notes stand on top of `scenario.yaml`, so they travel with it."""
        return scenario_files(self.scenario, comment=self.notes())
