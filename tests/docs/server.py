"""The emulated server that the pages share, and what their examples take for granted of it."""

import re
from contextlib import contextmanager
from pathlib import Path

from tenure import Client, wire
from tenure.server.options import Options
from tenure.server.tokens import Tokens
from tests.client.served import listening
from tests.server.live import NO_RATES
from tests.service.harness import serving

TERMS = Path(__file__).with_name("terms.yaml")

_ROLES = {
    "acceptor": r"^tenure accept ",
    "tenant": r"^tenure (quote|submit|logs|why|cancel|reserve|invoice --period)\b(?!.*--tenant)|Client\(",
}


class Server:
    def __init__(self, service, state, url):
        self.service, self.state, self.url = service, state, url
        self.tokens = {"operator": Tokens(service.ledger).first()}
        for role in _ROLES:
            self.tokens[role] = self._token(wire.TokenRequest(principal=role, role=role, tenant="research"))

    def _token(self, request):
        with self.client() as operator:
            return operator.create_token(request).secret

    def client(self, token=None):
        return Client(self.url, token or self.tokens["operator"])

    def token_for(self, example):
        roles = (role for role, pattern in _ROLES.items() if re.search(pattern, example))
        return self.tokens[next(roles, "operator")]

    def revision(self):
        with self.client() as operator:
            return operator.terms().revision

    def closed_period(self):
        with self.client() as operator:
            operator.close_period()
        return 1

    def proposal(self):
        """The id of one that waits for approval."""
        rails = {
            "actions": ["submit"],
            "tenants": ["research"],
            "classes": ["burst"],
            "gpus": 1,
            "spend": "9",
        }
        token = self._token(wire.TokenRequest(principal="proposer", role="model", rails=rails))
        job = wire.Submission(service_class="burst", gpus=1, limit="1m", command=["true"])
        with self.client(token) as model:
            return model.for_tenant("research").propose(wire.ProposalRequest(reason="Idle.", submit=job)).id


@contextmanager
def shared_server(folder):
    with (
        serving(folder, TERMS.read_text()) as service,
        listening(service, Options(limits=NO_RATES)) as port,
    ):
        yield Server(service, folder / "state", f"http://127.0.0.1:{port}")
