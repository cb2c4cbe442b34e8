"""A real service behind the real HTTP server, on a loopback port of its own."""

import threading
from contextlib import ExitStack, contextmanager

from tenure.client import Client, wire
from tenure.server.options import Options
from tenure.server.run import Server, listen
from tenure.server.tokens import Tokens
from tests.service.harness import serving

TERMS = """
pool:
  margin: 2s
  hosts: [{name: "h[1-2]", gpus: 2, model: H100}]
  prerequisites: [{name: cooling, data: hot}]
contract:
  data: {hot: {}}
  classes:
    reserved:
      start: {within: 1m}
      topology: any
      preemption: never
      billing: {price: 2}
    burst:
      start: best-effort
      topology: any
      preemption: {notice: 1s}
      sharing: {borrow: true}
      billing: {price: 3600}
    judged:
      start: best-effort
      topology: any
      preemption: {notice: 1s}
      billing: {price: 1}
      acceptance: {approver: judy}
  tenants:
    a: {reservations: [{class: reserved, gpus: 2}]}
    b: {}
"""


@contextmanager
def listening(service, options=None):
    """Yields the port."""
    server = Server(service, options or Options())
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


class Served:
    """`tokens` has one for the operator `admin`, the tenants `a` and `b`, and b's acceptor `judy`."""

    def __init__(self, service, port, stack):
        self.service, self.port, self.url, self._stack = service, port, f"http://127.0.0.1:{port}", stack
        self.tokens = {"admin": Tokens(service.ledger).first()}
        for name, role, tenant in (("a", "tenant", "a"), ("b", "tenant", "b"), ("judy", "acceptor", "b")):
            asked = wire.TokenRequest(principal=name, role=role, tenant=tenant)
            self.tokens[name] = self.client("admin").create_token(asked).secret

    def client(self, who, url=None, **options):
        return self._stack.enter_context(Client(url or self.url, self.tokens[who], **options))


@contextmanager
def served_in(folder):
    with serving(folder, TERMS) as service, listening(service) as port, ExitStack() as stack:
        yield Served(service, port, stack)


def shell(script, service_class="burst", gpus=1, **more):
    return wire.Submission(service_class=service_class, gpus=gpus, command=["sh", "-c", script], **more)
