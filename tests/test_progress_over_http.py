"""The file alone, in a process of its own, against a listener that can misbehave."""

import json
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from tenure import progress
from tests.servers.kubernetes import write_certificate
from tests.servers.process import free_ports, wait_for

WHOLE = """
progress.start(total=2)
progress.update(1)
with progress.checkpoint(1):
    pass
progress.finish()
"""
SAID = ["start", "progress", "checkpointing", "checkpoint", "finish"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        heard, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        heard.tokens.append(self.headers["Authorization"])
        heard.awake.wait()
        if (status := heard.status) == 200:
            heard.lines += map(json.loads, body.splitlines())
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps({"stop_at": heard.stop_at, "again_in_s": 0}).encode())
        heard.paths.add(self.path)

    def log_message(self, *arguments):
        pass


class Listener(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.stop_at, self.lines, self.tokens, self.paths = 200, None, [], [], set()
        self.url, self.awake = f"http://127.0.0.1:{self.server_port}/v1/progress", Event()
        self.awake.set()

    def said(self):
        return [each["event"] for each in self.lines]


@pytest.fixture
def listener():
    with Listener() as listener:
        Thread(target=listener.serve_forever, args=(0.02,)).start()
        yield listener
        listener.awake.set()
        listener.shutdown()


@pytest.fixture
def run(tmp_path, listener):
    shutil.copy(progress.__file__, tmp_path)
    (tmp_path / "token").write_text("first\n")
    (tmp_path / "notice").touch()
    given = {"TENURE_PROGRESS_URL": listener.url, "TENURE_PROGRESS_TOKEN": "token", "TENURE_NOTICE": "notice"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as stack:

        def run(script, **env):
            command = [sys.executable, "-Su", "-c", f"import os, time, progress\n{script}"]
            job = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, env=given | env, text=True, **pipes)
            )
            stack.callback(job.kill)
            return job

        yield run


def output(job):
    out, errors = job.communicate(timeout=60)
    assert (job.returncode, errors) == (0, "")
    return out


def test_everything_arrives_in_order_before_the_process_ends_and_by_no_proxy(run, listener):
    output(run(WHOLE, http_proxy=f"http://127.0.0.1:{free_ports(1)[0]}"))
    assert (listener.said(), set(listener.tokens)) == (SAID, {"Bearer first"})


@pytest.mark.parametrize("status", [307, 401, 404, 503])
def test_it_tries_again_with_the_newest_token_and_follows_no_redirect(run, listener, tmp_path, status):
    listener.status = status
    job = run(f"{WHOLE}input()")
    assert wait_for(lambda: len(listener.tokens) >= 2)
    (tmp_path / "newer").write_text("second")
    (tmp_path / "newer").replace(tmp_path / "token")
    assert wait_for(lambda: listener.tokens[-1] == "Bearer second")
    listener.status = 200
    job.stdin.write("\n")
    output(job)
    assert (listener.said(), listener.paths) == (SAID, {"/v1/progress"})


def test_a_silent_server_holds_up_neither_the_job_nor_its_exit_for_long(run, listener):
    listener.awake.clear()
    script = """
progress._FLUSH_SECONDS = 0.1
for done in range(5000):
    with progress.checkpoint(done):
        progress.notice()
print(progress._sender().inbox.qsize() <= 1024)
"""
    assert (output(run(script)), listener.lines) == ("True\n", [])


def test_counts_that_follow_each_other_give_way_to_the_newest(run, listener):
    script = """
progress._UPDATE_SECONDS, progress._QUIET_SECONDS = 0, 600
for done in range(500):
    progress.update(done)
"""
    output(run(script))
    assert len(listener.lines) <= 3
    assert listener.lines[-1]["done"] == 499


def test_a_job_that_only_asks_learns_of_its_notice_while_the_file_is_still_empty(run, listener):
    script = """
progress._QUIET_SECONDS = 0.5
print(progress.notice())
while not progress.notice():
    time.sleep(0.01)
print(progress.notice().stop_at)
open("notice", "w").write('{"stop_at": 3e9}')
print(progress.notice().stop_at)
"""
    job = run(script)
    assert job.stdout.readline() == "None\n"
    listener.stop_at = 4e9
    assert output(job).split() == ["4000000000.0", "3000000000.0"]
    assert [each["stop_at"] for each in listener.lines] == [4e9, 3e9]


def test_a_forked_child_reports_for_itself_and_repeats_nothing(run, listener):
    script = """
import warnings
warnings.simplefilter("ignore")
progress.start()
input()
if os.fork():
    os.wait()
else:
    progress.finish()
"""
    job = run(script)
    assert wait_for(listener.said)
    job.stdin.write("\n")
    output(job)
    assert listener.said() == ["start", "finish"]


@pytest.mark.parametrize(
    "env",
    [
        {"TENURE_PROGRESS_URL": "http://127.0.0.1:port/"},
        {"TENURE_PROGRESS_URL": "http://[/"},
        {"TENURE_PROGRESS_TOKEN": "missing"},
        {"TENURE_PROGRESS_URL": "https://127.0.0.1:1/", "TENURE_PROGRESS_CA": "no certificate"},
    ],
)
def test_wrong_settings_do_the_job_no_harm(run, env):
    assert output(run(f"progress._FLUSH_SECONDS = 0.3\n{WHOLE}print(progress.notice())", **env)) == "None\n"


def test_over_tls_the_token_goes_only_to_a_server_that_the_authority_vouches_for(run, listener, tmp_path):
    write_certificate(tmp_path / "server", "tenure")
    cert, key = tmp_path / "server.crt", tmp_path / "server.key"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cert, key)
    accept = listener.get_request
    listener.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("127.0.0.1", 0))
    url = listener.url.replace("http", "https")
    output(run(f"progress._FLUSH_SECONDS = 1\n{WHOLE}", TENURE_PROGRESS_URL=url))
    assert listener.tokens == []
    output(run(WHOLE, TENURE_PROGRESS_URL=url, TENURE_PROGRESS_CA=cert.read_text()))
    assert listener.said() == SAID
