"""JSON Schemas for editors, drawn from the descriptions that the loader reads by."""

from typing import Final

from tenure.formats.costs import COSTS
from tenure.formats.keys.contract import CONTRACT
from tenure.formats.keys.pool import POOL
from tenure.formats.scenario import JOBS, SCENARIO
from tenure.formats.shapes import Schema

_PARTS: Final = {"scenario": SCENARIO, "pool": POOL, "contract": CONTRACT, "jobs": JOBS, "costs": COSTS}


def json_schema(part: str = "scenario") -> Schema:
    """Keys and the forms of their values. Only loading finds, say, a name that nothing defines."""
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"Tenure {part}"}
    return head | _PARTS[part].schema()
