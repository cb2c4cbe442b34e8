"""Who may do what: the wall between tenants, then Cedar rules, ours and the site's."""

import logging
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Final, TypeAlias

import cedarpy

from tenure.formats.text import read_text
from tenure.model.errors import InputError, Problem
from tenure.model.rails import ACTIONS
from tenure.server.identity import Identity
from tenure.server.problems import ProblemError

Context: TypeAlias = Mapping[str, str | int | None]
"""What rules may know of a request. None is left out."""

_RULES: Final = files("tenure.server") / "rules"

_OF_MODELS: Final = ("propose", "read_rails")
"""Only a model has these, and no rule bears on them."""

_TOKEN: Final = re.compile(r'"(?:\\.|[^"\\])*+"|//.*|\w+|\S')
_DEEPEST: Final = 100
"""Cedar's parser overflows the stack, and ends the process, at about ten times this."""

log = logging.getLogger(__name__)


def check_wall(who: Identity, tenant: str | None) -> None:
    """Out of reach of any rule. It looks nothing up, so its answer cannot tell whether a tenant exists."""
    if who.role == "host":
        raise ProblemError(403, "forbidden", "the role host only reports for its own host")
    if who.role == "model":
        raise ProblemError(403, "forbidden", "a model only reads, quotes and proposes")
    if not who.sees_all and (tenant is None or tenant != who.tenant):
        raise ProblemError(403, "forbidden", f"the role {who.role} reaches only its own tenant's routes")


def _check_beyond_rules(who: Identity, action: str, tenant: str | None) -> None:
    check_wall(who, tenant)
    if action in _OF_MODELS:
        raise ProblemError(403, "forbidden", f"only a model has the action `{action}`")
    if action == "approve" and who.source == "kubernetes":
        raise ProblemError(403, "forbidden", "a proposal waits for a person, and a service account is none")


class Access:
    def __init__(self, site_rules: Path | None = None) -> None:
        self._schema = cedarpy.Schema.from_str((_RULES / "schema.cedarschema").read_text())
        site = read_text(site_rules) if site_rules else ""
        if site_rules and not site.strip():
            # A copy that failed would else lift every `forbid`.
            raise InputError(
                Problem("is empty", "Leave out --access-rules, or write a rule.", str(site_rules))
            )
        if problems := [Problem(cause, None, str(site_rules), line) for line, cause in self._mistakes(site)]:
            raise InputError(problems)
        self._rules = cedarpy.PolicySet.from_str(f"{(_RULES / 'roles.cedar').read_text()}\n{site}")
        self._objection = lru_cache(maxsize=8192)(self._evaluate)

    def check(self, who: Identity, action: str, tenant: str | None, context: Context) -> None:
        if action == "report":
            # Out of reach of any rule: a host's evidence comes from that host alone.
            if (who.role, who.name) != ("host", context.get("host")):
                raise ProblemError(403, "forbidden", "only a host's own token reports for it")
            return
        _check_beyond_rules(who, action, tenant)
        if objection := self._objection(who, action, tenant, tuple(context.items())):
            raise ProblemError(403, "forbidden", objection)

    def against_model(self, who: Identity, action: str, tenant: str | None, context: Context) -> str | None:
        """Of what its rails allow. So a site's rules can only narrow them."""
        ruled = action in (*ACTIONS, "read_proposals")
        return self._objection(who, action, tenant, tuple(context.items())) if ruled else None

    def may(self, who: Identity, action: str, tenant: str | None) -> bool:
        """A guess, for menus: it knows nothing of the request."""
        try:
            _check_beyond_rules(who, action, tenant)
        except ProblemError:
            return False
        request, entities = _question(who, action, tenant, ())
        return action != "report" and cedarpy.is_authorized(request, self._rules, entities).allowed

    def _evaluate(
        self, who: Identity, action: str, tenant: str | None, context: tuple[tuple[str, Any], ...]
    ) -> str | None:
        request, entities = _question(who, action, tenant, context)
        result = cedarpy.is_authorized(request, self._rules, entities, self._schema)
        # Cedar skips a rule that fails, even a `forbid`, and may then allow.
        if errors := result.diagnostics.errors:
            log.error("an access rule failed", extra={"action": action, "errors": errors})
            return "an access rule could not be evaluated; the server's log says why"
        if result.allowed:
            return None
        if not result.diagnostics.reasons:
            return f"the role {who.role} lacks the action `{action}`"
        names = ", ".join(sorted(filter(None, result.diagnostics.id_annotations_by_reason.values())))
        return f"a rule of this site forbids `{action}`" + (f": {names}" if names else "")

    def _mistakes(self, text: str) -> Iterator[tuple[int, str]]:
        for line, rule, depth in _rules(text):
            if depth > _DEEPEST:
                yield line, f"brackets may be nested at most {_DEEPEST} deep"
                continue
            errors = cedarpy.validate_policies(rule, self._schema).errors
            for error in errors:
                yield line, re.sub(r"for policy `\w+`, |^Policy ", "", error.error)
            if not errors and cedarpy.PolicySet.from_str(rule).templates():
                yield line, "a template would never apply: name the principal and the resource"


def _question(
    who: Identity, action: str, tenant: str | None, context: tuple[tuple[str, Any], ...]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    user = _uid("User", who.name)
    attributes: dict[str, Any] = {"name": who.name, "source": who.source}
    if who.tenant is not None:
        attributes["tenant"] = {"__entity": _uid("Tenant", who.tenant)}
    request = {
        "principal": user,
        "action": _uid("Action", action),
        "resource": _uid("Pool", "pool") if tenant is None else _uid("Tenant", tenant),
        "context": {name: value for name, value in context if value is not None},
    }
    return request, [{"uid": user, "attrs": attributes, "parents": [_uid("Role", who.role)]}]


def _rules(text: str) -> Iterator[tuple[int, str, int]]:
    """Each rule with its first line, which Cedar's errors do not give, and how deep its brackets go."""
    line, counted, start, depth, deepest = 1, 0, None, 0, 0
    for token in _TOKEN.finditer(text):
        if token[0].startswith("//"):
            continue
        if start is None:
            start = token.start()
            line, counted = line + text.count("\n", counted, start), start
        depth += (token[0] in "([{") - (token[0] in ")]}")
        deepest = max(deepest, depth)
        if token[0] == ";":
            yield line, text[start : token.end()], deepest
            start, depth, deepest = None, 0, 0
    if start is not None:
        yield line, text[start:], deepest


def _uid(kind: str, name: str) -> dict[str, str]:
    return {"type": kind, "id": name}
