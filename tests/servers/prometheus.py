"""A real Prometheus that scrapes a page of metrics."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx

from tests.servers.need import need
from tests.servers.process import free_ports, running


@contextmanager
def serving(reply):
    """A small HTTP server. `reply` takes the request and gives the status, the headers and the text."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, text = reply(self)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def prometheus(folder, metrics, rules):
    program, (port,) = need("prometheus"), free_ports(1)
    url = f"http://127.0.0.1:{port}"

    def has_scraped():
        reply = httpx.get(f"{url}/api/v1/query", params={"query": "up == 1"}, trust_env=False)
        return reply.json()["data"]["result"]

    with serving(lambda _: (200, {"Content-Type": "text/plain; version=0.0.4"}, metrics)) as exporter:
        scrape = {"job_name": "dcgm", "scrape_interval": "1s", "static_configs": [{"targets": [exporter]}]}
        (folder / "rules.yml").write_text(json.dumps({"groups": [{"name": "gpus", "rules": rules}]}))
        (folder / "config.yml").write_text(
            json.dumps({"scrape_configs": [scrape], "rule_files": ["rules.yml"]})
        )
        command = [
            program,
            f"--config.file={folder / 'config.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with running(command, folder, ready=has_scraped):
            yield url
