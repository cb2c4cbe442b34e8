"""The Python interface, for notebooks and scripts. `tenure.__all__` lists what is public."""

from tenure.accounting.document import to_document
from tenure.engine.check import check as _check
from tenure.formats.scenario import load_scenario as load
from tenure.model.answers import Check
from tenure.model.errors import InputError
from tenure.model.scenario import Scenario
from tenure.model.statement import Statement
from tenure.rehearsal.failures import FailureRate
from tenure.rehearsal.rehearse import refuse_drafts, rehearse

__all__ = [
    "Check",
    "FailureRate",
    "InputError",
    "Scenario",
    "Statement",
    "check",
    "load",
    "rehearse",
    "to_document",
]


def check(scenario: Scenario) -> Check:
    """Whether every promise of the scenario's contract can be kept on its pool."""
    refuse_drafts(scenario)
    return _check(scenario.pool, scenario.contract, scenario.start)
