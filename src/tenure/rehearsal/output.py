"""A rehearsal that leaves a packet and a report behind: both, or neither."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tenure.model.events import Event
from tenure.model.scenario import Scenario
from tenure.model.statement import Statement
from tenure.rehearsal.rehearse import PolicyName, rehearse
from tenure.report.folder import write_folder


def rehearse_into(
    folder: Path,
    scenario: Scenario,
    policy: PolicyName,
    others: Mapping[str, Statement],
    title: str,
    notes: list[str],
    **options: Any,
) -> Statement:
    events: list[Event] = []
    statement = rehearse(scenario, policy, on_event=events.append, **options)
    write_folder(
        folder, scenario.pool, scenario.contract, statement, events, others=others, title=title, notes=notes
    )
    return statement
