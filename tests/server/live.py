"""The real server on loopback, over the real service."""

import socket
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from threading import Thread

import httpx

from tenure.client import wire
from tenure.server.options import Limits, Options
from tenure.server.run import Server, listen
from tenure.server.tokens import Tokens
from tests.servers.process import wait_for

TERMS = """
pool:
  hosts: [{name: "h[1-12]", gpus: 4, model: H100}]
  prerequisites: [{name: "sealed/100%", hosts: [h12]}, {name: plain, hosts: [h12]}]
contract:
  data: {open: {}}
  classes:
    spot: &spot
      start: best-effort
      topology: any
      preemption: {notice: 1s}
      billing: {price: 1.00}
      sharing: {borrow: true}
    judged: {<<: *spot, acceptance: {approver: ann}}
    firm: {start: {within: 5m}, topology: any, preemption: never, billing: {price: 2.00}}
  tenants: {a: {}, b: {}, 'Ünï "x"': {}}
"""
JOB = {"class": "spot", "gpus": 1, "command": ["true"]}
NO_RATES = Limits(rate=0, stranger_rate=0)


class Api:
    def __init__(self, server, service, port, stack):
        self.server, self.service, self.port, self._stack = server, service, port, stack
        self.url = f"http://127.0.0.1:{port}"

    def token(self, role, tenant=None, name=None, **others):
        request = wire.TokenRequest(principal=name or role, role=role, tenant=tenant, **others)
        return Tokens(self.service.ledger).issue(request, "test")

    def bearing(self, secret):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)
        return self._stack.enter_context(client)

    def client(self, role=None, tenant=None, name=None):
        return self.bearing(role and self.token(role, tenant, name).secret)

    def connect(self):
        return self._stack.enter_context(socket.create_connection(("127.0.0.1", self.port), timeout=60))


@contextmanager
def api_over(service, *, limits=None, **options):
    """Without rate limits, unless they are asked for."""
    server = Server(service, Options(limits=replace(NO_RATES, **limits or {}), **options))
    with listen("127.0.0.1", 0) as listener:
        port, thread = listener.getsockname()[1], Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            assert wait_for(lambda: server.started)
            with ExitStack() as stack:
                yield Api(server, service, port, stack)
        finally:
            server.should_exit = True
            thread.join()


def code(reply):
    """The status and the code of an error, which must be a whole RFC 9457 document."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    problem = wire.Problem.model_validate_json(reply.content)
    assert problem.status == reply.status_code
    return reply.status_code, problem.type.removeprefix("urn:tenure:problem:")


def submit(client, tenant="a", until=None, **changes):
    """The job's path, once it is in the state `until`."""
    reply = client.post(f"/v1/tenants/{tenant}/jobs", json=JOB | changes)
    assert reply.status_code == 201, reply.text
    path = f"/v1/tenants/{tenant}/jobs/{reply.json()['name']}"
    assert not until or wait_for(lambda: client.get(path).json()["state"] == until)
    return path
