import asyncio
import hashlib

import pytest

from tenure.client import wire
from tenure.ledger import Ledger
from tenure.model.time import HOUR
from tenure.server.identity import Identity
from tenure.server.problems import ProblemError
from tenure.server.tokens import CACHED_FOR, Tokens
from tenure.service.calls import RejectedError

ALICE = Identity("alice", "tenant", "a")


class Clock:
    now = 1_800_000_000_000

    def __call__(self):
        return self.now


@pytest.fixture
def ledger(tmp_path):
    ledger = Ledger.open(tmp_path / "ledger.db")
    yield ledger
    ledger.close()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def tokens(ledger, clock):
    return Tokens(ledger, clock)


def issue(tokens, **changes):
    fields = {"principal": "alice", "role": "tenant", "tenant": "a", "valid_for": "1h"} | changes
    return tokens.issue(wire.TokenRequest(**fields), "olga")


def identify(tokens, secret):
    try:
        return asyncio.run(tokens.identify(secret))
    except ProblemError as error:
        return error.causes[0]


def test_only_a_hash_is_stored(tokens, ledger, tmp_path):
    token = issue(tokens)
    assert identify(Tokens(ledger, lambda: Clock.now), token.secret) == ALICE
    assert ledger.token(token.id).digest == hashlib.sha256(token.secret.encode()).digest()
    assert not any(token.secret[-64:].encode() in file.read_bytes() for file in tmp_path.glob("ledger.db*"))


def test_the_first_token_is_given_once(tokens, ledger):
    assert identify(tokens, tokens.first()) == Identity("admin", "operator", None)
    tokens.revoke(tokens.all()[0].id)
    assert Tokens(ledger).first() is None


def test_a_wrong_secret_learns_nothing_of_the_token(tokens):
    token = issue(tokens)
    tokens.revoke(token.id)
    guesses = [token.secret[:-64] + "0" * 64, f"tenure_{'0' * 16}_{'0' * 64}", token.secret + "0", "", "\xe9"]
    assert {identify(tokens, guess) for guess in guesses} == {"this server did not issue the token"}


def test_a_token_expires_even_while_it_is_cached(tokens, clock):
    token = issue(tokens)
    clock.now += HOUR - 1
    assert identify(tokens, token.secret) == ALICE
    clock.now += 1
    assert "expired" in identify(tokens, token.secret)


def test_revoking_works_at_once_here_and_soon_elsewhere(tokens, ledger, clock):
    token, elsewhere = issue(tokens), Tokens(ledger, clock)
    assert identify(tokens, token.secret) == identify(elsewhere, token.secret) == ALICE
    assert tokens.revoke(token.id).revoked is not None
    assert "revoked" in identify(tokens, token.secret)
    clock.now += CACHED_FOR
    assert "revoked" in identify(elsewhere, token.secret)


def test_many_requests_cost_one_read(tokens, ledger, clock, monkeypatch):
    token, reads, read = issue(tokens), [], ledger.token
    monkeypatch.setattr(ledger, "token", lambda token_id: reads.append(token_id) or read(token_id))
    clock.now += CACHED_FOR

    async def together():
        return await asyncio.gather(*(tokens.identify(token.secret) for _ in range(50)))

    assert asyncio.run(together()) == asyncio.run(together()) == [ALICE] * 50
    assert reads == [token.id]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"valid_for": "366d"}, "valid_for: must be from 1s to 365d"),
        ({"valid_for": "0s"}, "valid_for: must be"),
        ({"valid_for": "never"}, "valid_for: 'never'"),
        ({"tenant": None}, "tenant: the role tenant needs one"),
        ({"role": "auditor"}, "give none"),
        ({"principal": " "}, "principal: "),
        ({"principal": "ad\u202emin"}, "invisible"),
    ],
)
def test_a_bad_request_issues_nothing(tokens, changes, said):
    with pytest.raises(RejectedError) as caught:
        issue(tokens, **changes)
    assert said in caught.value.causes[0]
    assert tokens.all() == []
