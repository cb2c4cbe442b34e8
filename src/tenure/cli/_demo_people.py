"""Whom a person can sign in as under `serve --demo`, beside its first operator."""

from typing import Final

from tenure.client.wire import NewToken, TokenRequest
from tenure.ledger import Ledger
from tenure.server.tokens import Tokens
from tenure.service import demo_planner
from tenure.service.demo_planner import TENANT

_CAST: Final = (
    TokenRequest(principal="second", role="operator"),
    TokenRequest(principal="intern", role="tenant", tenant=TENANT),
    TokenRequest(principal="reviewer", role="acceptor", tenant=TENANT),
    TokenRequest(principal=demo_planner.NAME, role="model", rails=demo_planner.RAILS),
)


def sign_ins(ledger: Ledger) -> list[NewToken]:
    """New ones at each start, as no secret is kept. The model's is for `tenure mcp`: it gets no session."""
    tokens = Tokens(ledger)
    return [tokens.issue(each, "demo") for each in _CAST]
