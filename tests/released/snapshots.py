"""The public interfaces as they are now. `make snapshots` records them, unless one would break."""

import inspect
import json
import sys
from pathlib import Path

import click
import msgspec
from pydantic import BaseModel

import tenure
import tenure.progress
from tenure.formats.schema import json_schema
from tenure.model.events import Event
from tenure.server import openapi
from tenure.server.app import ROUTES
from tests.cli.commands import EVERY
from tests.released import slots

FOLDER = Path(__file__).with_name("interfaces")

_PROSE = ("description", "title", "summary", "examples")
_PLAIN = (str, int, float, bool)


def _without_prose(part, names=False):
    if isinstance(part, list):
        return [_without_prose(each) for each in part]
    if not isinstance(part, dict):
        return part
    return {
        key: _without_prose(value, names=not names and key == "properties")
        for key, value in part.items()
        if names or key not in _PROSE
    }


def _commands():
    return {name: {"has": dict(_parameters(command))} for name, command in EVERY.items()}


def _parameters(command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.params:
        takes = "flag" if getattr(each, "is_flag", False) or getattr(each, "count", False) else "one"
        many = ["many"] if each.multiple or each.nargs == -1 else []
        slot = {"types": [takes, *many], "required": each.required}
        if isinstance(each.type, click.Choice):
            slot["words"] = list(each.type.choices)
        if isinstance(each.default, _PLAIN):
            slot["default"] = each.default
        if each.envvar:
            slot["variable"] = each.envvar
        if each in arguments:
            yield f"argument {arguments.index(each) + 1}", slot
        else:
            yield from ((spelling, slot) for spelling in (*each.opts, *each.secondary_opts))


def _python():
    modules = (tenure, tenure.progress, tenure.wire)
    return {
        module.__name__: {"has": {name: _described(getattr(module, name)) for name in module.__all__}}
        for module in modules
    }


def _described(thing):
    if inspect.isfunction(thing):
        return {"has": dict(_arguments(thing))}
    if not inspect.isclass(thing):
        return {}
    if issubclass(thing, BaseModel):
        return {"has": {name: {} for name in thing.model_fields}}
    ours = [base for base in thing.__mro__ if base.__module__.startswith("tenure")]
    names = {name for base in ours for name in vars(base) if name == "__init__" or name[0] != "_"}
    return {"has": {name: _described(getattr(thing, name)) for name in sorted(names)}}


def _arguments(function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        gathers = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        slot = {"required": each.default is each.empty and not gathers}
        if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD):
            slot["position"] = position
        if isinstance(each.default, _PLAIN):
            slot["default"] = each.default
        yield each.name, slot


def _of_schemas(schemas):
    return {
        path: slot
        for name, schema in schemas.items()
        for path, slot in slots.of_schema(schema, schema, (name,)).items()
    }


def _files():
    return _without_prose(
        {"scenario": json_schema(), "costs": json_schema("costs"), "event": msgspec.json.schema(Event)}
    )


INTERFACES = {
    "openapi": (lambda: _without_prose(openapi.document(ROUTES)), slots.of_openapi),
    "commands": (_commands, slots.of_tree),
    "python": (_python, slots.of_tree),
    "files": (_files, _of_schemas),
}


def current(name):
    return json.loads(json.dumps(INTERFACES[name][0]()))


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def breaks(name, now):
    as_slots = INTERFACES[name][1]
    return slots.breaks(as_slots(recorded(name)), as_slots(now))


def _text(part, indent=""):
    """JSON in which whatever is short has one line, so that a change reads well."""
    if len(flat := json.dumps(part)) < 120 or not isinstance(part, dict):
        return flat
    lines = (f"{indent} {json.dumps(key)}: {_text(value, indent + ' ')}" for key, value in part.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


if __name__ == "__main__":
    for name in INTERFACES:
        now, path = current(name), FOLDER / f"{name}.json"
        if path.exists() and (broken := breaks(name, now)):
            sys.exit("\n".join([f"This would break {name}:", *broken]))
        path.write_text(_text(now) + "\n")
