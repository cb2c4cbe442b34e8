import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tenure.server.limits import Rate
from tenure.server.problems import ProblemError
from tests.server.live import JOB, code
from tests.servers.process import wait_for

JOBS = "/v1/tenants/a/jobs"
JSON = {"Content-Type": "application/json"}
ONE_A_DAY = 1e-5


def head(api, role, path, *lines):
    token = [f"Authorization: Bearer {api.token(*role).secret}"] if role else []
    return "\r\n".join([f"POST {path} HTTP/1.1", "Content-Type: application/json", *token, *lines, "", ""])


def last_words(connection):
    """The status and the code of the last answer before the server hangs up."""
    problem = json.loads(connection.makefile("rb").read().rpartition(b"\r\n\r\n")[2])
    return problem["status"], problem["type"].rpartition(":")[2]


def passes(rate, key="k"):
    try:
        rate.take(key)
    except ProblemError:
        return False
    return True


def test_a_rate_allows_a_burst_and_then_refills():
    now = [0]
    rate = Rate(10, lambda: now[0])
    assert sum(passes(rate) for _ in range(100)) == 20
    now[0] += 0.5
    assert sum(passes(rate) for _ in range(100)) == 5
    now[0] += 1000
    assert sum(passes(rate) for _ in range(100)) == 20


def test_a_rate_forgets_the_longest_idle():
    rate = Rate(ONE_A_DAY, most_keys=100)
    assert all(passes(rate, key) for key in range(101))
    assert [passes(rate, 100), passes(rate, 0)] == [False, True]


def test_each_principal_has_its_own_rate_across_its_tokens(start):
    api = start(limits={"rate": ONE_A_DAY})
    assert api.client("tenant", "a").get("/v1/whoami").status_code == 200
    reply = api.client("tenant", "a").get("/v1/whoami")
    assert code(reply) == (429, "rate_limited")
    assert int(reply.headers["retry-after"]) > 1
    assert api.client("tenant", "b").get("/v1/whoami").status_code == 200


def test_strangers_cost_no_reads_and_lock_out_neither_users_nor_probes(start, monkeypatch):
    api = start(limits={"stranger_rate": ONE_A_DAY})
    user, guesser = api.client("auditor"), api.bearing(f"tenure_{'0' * 16}_{'0' * 64}")
    assert [each.get("/v1/status").status_code for each in (user, guesser)] == [200, 401]
    with monkeypatch.context() as patch:
        patch.delattr(type(api.service.ledger), "token")
        assert guesser.get("/v1/status", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 429
    assert [user.get(url).status_code for url in ("/v1/status", "/healthz", "/readyz")] == [200] * 3
    assert api.client().get("/openapi.json").status_code == 429


def test_behind_a_proxy_strangers_are_told_apart_by_its_word(start):
    stranger = start(behind_proxy=True, limits={"stranger_rate": ONE_A_DAY}).client()
    said = {
        "192.0.2.1": 401,
        "192.0.2.2": 401,
        "192.0.2.3, 192.0.2.1": 429,
        "::ffff:192.0.2.2": 429,
        "2001:db8::1": 401,
        "2001:db8::2%eth0": 429,
        "no:address": 401,
    }
    assert {
        each: stranger.get("/v1/whoami", headers={"X-Forwarded-For": each}).status_code for each in said
    } == said


def test_a_body_is_limited_however_it_is_sent_and_terms_may_be_larger(start):
    client = start(limits={"body_bytes": 2000, "terms_bytes": 9000}).client("operator")
    job = json.dumps(JOB).encode()
    assert client.post(JOBS, content=job.ljust(2000), headers=JSON).status_code == 201
    for body in (job.ljust(2001), iter([job, b" " * 1000, b" " * 1000])):
        assert code(client.post(JOBS, content=body, headers=JSON)) == (413, "body_too_large")
    terms = [b'{"dry_run": true}'.ljust(size) for size in (9000, 9001)]
    assert [client.post("/v1/terms", content=each, headers=JSON).status_code for each in terms] == [200, 413]


@pytest.mark.parametrize(
    ("role", "path", "status"),
    [
        ((), "/v1/terms", 401),
        (("auditor",), "/v1/terms", 403),
        (("tenant", "b"), JOBS, 403),
        (("tenant", "a"), JOBS, 413),
    ],
)
def test_a_refusal_comes_before_the_body_is_asked_for(shared, role, path, status):
    connection = shared.connect()
    connection.sendall(head(shared, role, path, "Content-Length: 20000000", "Expect: 100-continue").encode())
    assert connection.recv(12) == b"HTTP/1.1 %d" % status


def test_headers_are_limited_even_if_they_never_end(start):
    api = start(limits={"header_bytes": 1000})
    assert code(api.client().get("/healthz", headers={"X": "x" * 1000})) == (431, "headers_too_large")
    connection = api.connect()
    connection.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 1000)
    assert last_words(connection) == (431, "headers_too_large")


def test_a_trailer_is_no_header(shared):
    connection, trailer = shared.connect(), f"Authorization: Bearer {shared.token('operator').secret}"
    connection.sendall(
        f"{head(shared, (), JOBS, 'Transfer-Encoding: chunked')}0\r\n{trailer}\r\n\r\n".encode()
    )
    assert connection.recv(12) == b"HTTP/1.1 401"


def test_what_is_not_http_gets_a_problem(shared):
    connection = shared.connect()
    connection.sendall(b"hello\r\n\r\n")
    assert last_words(connection) == (400, "malformed")


def test_slow_clients_are_sent_away(start):
    api = start(limits={"patience_s": 0.5})
    slow = {
        "": (408, "too_slow"),
        "GET /healthz HTTP/1.1\r\nX: ": (408, "too_slow"),
        head(api, ("operator",), JOBS, "Content-Length: 9") + "{": (408, "too_slow"),
        head(api, (), JOBS, "Content-Length: 9") + "{": (401, "unauthenticated"),
    }
    connections = {text: api.connect() for text in slow}
    for text, connection in connections.items():
        connection.sendall(text.encode())
    assert {text: last_words(connection) for text, connection in connections.items()} == slow


def test_a_client_that_stops_reading_is_dropped(start):
    api = start(limits={"patience_s": 0.5})
    connection = api.connect()
    connection.sendall(b"GET /openapi.json HTTP/1.1\r\n\r\n" * 400)
    assert connection.recv(12) == b"HTTP/1.1 200"
    assert wait_for(lambda: not api.server.server_state.connections)


def test_connections_are_limited(start):
    api = start(limits={"connections": 1})
    client = api.client()
    assert client.get("/healthz").status_code == 200
    assert last_words(api.connect()) == (503, "standby")
    assert client.get("/healthz").status_code == 200


def test_few_heavy_calls_run_at_once(start, monkeypatch):
    api, began, go_on = start(limits={"heavy_calls": 1}), Event(), Event()
    client, export = api.client("operator"), api.service.export

    async def slow_export(*arguments):
        began.set()
        await asyncio.to_thread(go_on.wait, 60)
        await export(*arguments)

    def quote(client):
        return client.post("/v1/tenants/a/quotes/job", json={"class": "spot", "gpus": 1})

    monkeypatch.setattr(api.service, "export", slow_export)
    with ThreadPoolExecutor() as pool:
        packet = pool.submit(client.get, "/v1/packet")
        assert began.wait(60)
        during = quote(client), quote(api.client("auditor")), client.get("/v1/status")
        go_on.set()
    assert [each.status_code for each in (*during, packet.result())] == [429, 200, 200, 200]
    assert wait_for(lambda: quote(client).status_code == 200)
