import asyncio
import base64

import jwt
import pytest

from tenure.model.errors import InputError
from tenure.server.identity import Identity
from tenure.server.issuer import BETWEEN_FETCHES_S, REFRESH_S, TRUSTED_S
from tenure.server.oidc import OidcTokens
from tenure.server.options import Oidc
from tenure.server.problems import ProblemError
from tests.server.issuer import issuing

ALICE = Identity("alice", "tenant", "a", "oidc")


@pytest.fixture
def issuer():
    with issuing() as issuer:
        yield issuer


@pytest.fixture
def ask(issuer):
    """Gives the identity, or the cause of the 401. `ask.now` is the clock of the cache."""

    def ask(token, tokens=None):
        try:
            return runner.run((tokens or usual).identify(token))
        except ProblemError as error:
            return error.causes[0] if error.status == 401 else error
        finally:
            runner.run(settled())

    async def settled():
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    ask.now = 0
    usual = OidcTokens(issuer.settings(), lambda: ask.now)
    with asyncio.Runner() as runner:
        yield ask


@pytest.mark.parametrize("algorithm", ["RS256", "ES256", "EdDSA"])
def test_a_signed_token_names_its_holder(issuer, ask, algorithm):
    issuer.add_key("two", algorithm)
    assert [ask(issuer.token("two")) for _ in range(3)] == [ALICE] * 3
    assert issuer.asked == 1


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"exp": 1000}, "expired"),
        ({"exp": None}, "exp"),
        ({"exp": [1]}, "not valid"),
        ({"nbf": 1 << 40}, "not yet valid"),
        ({"aud": "another"}, "Audience"),
        ({"aud": None}, "aud"),
        ({"iss": "https://issuer.example"}, "issuer"),
        ({"sub": None}, "`sub`"),
        ({"sub": "alice "}, "`sub`"),
        ({"sub": "a\nb"}, "`sub`"),
        ({"sub": "\ud800"}, "`sub`"),
        ({"tenure_role": "root"}, "`tenure_role`"),
        ({"tenure_role": "host"}, "`tenure_role`"),
        ({"tenure_role": "model"}, "`tenure_role`"),
        ({"sub": "model:planner"}, "is a model's"),
        ({"tenure_role": ["tenant", "operator"]}, "exactly one"),
        ({"tenure_tenant": None}, "`tenure_tenant`"),
        ({"tenure_tenant": ["a", "b"]}, "exactly one tenant"),
    ],
)
def test_a_wrong_claim_is_refused(issuer, ask, changes, said):
    assert said in ask(issuer.token(**changes))


def test_claims_may_be_named_nested_and_lists(issuer, ask):
    names = {"name_claim": "email", "role_claim": "realm.roles", "tenant_claim": "https://t.example/team"}
    claims = {"email": "bo@b.example", "realm": {"roles": ["staff", "acceptor"]}, names["tenant_claim"]: "b"}
    found = ask(issuer.token(**claims), OidcTokens(issuer.settings(**names)))
    assert found == Identity("bo@b.example", "acceptor", "b", "oidc")


def test_an_operator_belongs_to_no_tenant(issuer, ask):
    assert ask(issuer.token(tenure_role="operator")) == Identity("alice", "operator", None, "oidc")


def test_only_the_issuers_private_key_can_sign(issuer, ask):
    issuer.add_key("other", listed=False)
    issuer.add_key("rsa", "RS256", listed=False)
    secret = b"0" * 32
    issuer.listed.append({"kty": "oct", "kid": "shared", "k": base64.urlsafe_b64encode(secret).decode()})
    assert "signature" in ask(issuer.token("other", naming="one"))
    assert "signature" in ask(issuer.token("rsa", naming="one"))
    assert "signature" in ask(issuer.token("rsa", naming="shared"))
    assert "algorithm" in ask(jwt.encode(issuer.claims(), secret, "HS256", {"kid": "shared"}))
    assert "algorithm" in ask(jwt.encode(issuer.claims(), None, "none"))


@pytest.mark.parametrize("header", ["[]", '{"alg": []}', '{"alg": "ES256", "kid": {}}', "[" * 5000])
def test_a_malformed_token_is_refused(ask, header):
    assert "not valid" in ask(base64.urlsafe_b64encode(header.encode()).decode().rstrip("=") + ".e30.AA")
    assert "not valid" in ask("\xff..")


def test_a_token_that_names_no_key_is_tried_with_each(issuer, ask):
    issuer.add_key("two")
    assert ask(jwt.encode(issuer.claims(), *issuer.keys["two"])) == ALICE


def test_a_new_key_is_fetched_but_unknown_ones_do_not_flood_the_issuer(issuer, ask):
    assert ask(issuer.token()) == ALICE
    issuer.add_key("two")
    assert all("does not list" in ask(issuer.token(naming=f"k{n}")) for n in range(20))
    assert issuer.asked == 1
    ask.now += BETWEEN_FETCHES_S
    assert ask(issuer.token("two")) == ALICE
    assert issuer.asked == 2


def test_a_withdrawn_key_stops_working(issuer, ask):
    assert ask(issuer.token()) == ALICE
    issuer.listed.clear()
    ask.now += REFRESH_S + 1
    assert ask(issuer.token()) == ALICE, "it does not wait for the refresh that it starts"
    assert "does not list" in ask(issuer.token())


def test_keys_outlast_an_outage_only_for_a_while(issuer, ask):
    assert ask(issuer.token()) == ALICE
    issuer.status = 503
    ask.now += REFRESH_S + 1
    assert [ask(issuer.token()), ask(issuer.token())] == [ALICE, ALICE]
    ask.now += TRUSTED_S
    assert "cannot be fetched" in ask(issuer.token())
    issuer.status = 200
    ask.now += BETWEEN_FETCHES_S
    assert ask(issuer.token()) == ALICE


@pytest.mark.parametrize(
    ("about", "logged"),
    [
        ({"issuer": "https://issuer.example"}, "calls itself"),
        ({"jwks_uri": "file:///keys"}, "not an https URL"),
        ({"padding": "x" * (1 << 20)}, "larger than"),
    ],
)
def test_a_wrong_discovery_document_denies(issuer, ask, caplog, about, logged):
    issuer.about = about
    assert "cannot be fetched" in ask(issuer.token())
    assert logged in caplog.records[-1].cause


def test_an_issuer_that_has_gone_denies(ask):
    with issuing() as gone:
        token, tokens = gone.token(), OidcTokens(gone.settings())
    assert "cannot be fetched" in ask(token, tokens)


@pytest.mark.parametrize("url", ["http://issuer.example", "issuer.example", "https://", "https://a:x", ""])
def test_an_issuer_needs_https(url):
    with pytest.raises(InputError, match="not an https URL"):
        OidcTokens(Oidc(issuer=url, audience="tenure"))
