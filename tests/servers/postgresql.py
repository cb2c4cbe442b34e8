"""A real PostgreSQL, thrown away afterwards. Import the `postgresql` fixture into a conftest.py to use it."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg
import pytest

from tests.servers.need import need
from tests.servers.process import free_ports, running

PASSWORD = "throwaway-secret"


def _programs():
    """Debian keeps them off the PATH."""
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return need(max(found, key=lambda path: float(path.parts[-3]), default="initdb")).resolve().parent


class PostgreSQL:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._names = programs, folder, count()
        self._running, self._process = ExitStack(), None
        (self.port,) = free_ports(1)
        self.url = self._url("postgres")
        (folder / "password").write_text(PASSWORD)
        self._user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = ["--username=tenure", "--pwfile=password", "--auth=password", "--encoding=UTF8"]
        command = [programs / "initdb", *options, "--no-locale", "--no-sync", "data"]
        made = subprocess.run(command, cwd=folder, capture_output=True, text=True, **self._user)
        if made.returncode:
            pytest.fail(f"initdb failed:\n{made.stderr}", pytrace=False)

    def _url(self, database):
        return f"postgresql://tenure:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement):
        with psycopg.connect(self.url, autocommit=True, connect_timeout=10) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        """The URL of an empty one."""
        name = f"ledger{next(self._names)}"
        self.sql(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return self._url(name)

    def start(self):
        """On the same port as before. Does nothing if it is running."""
        if self._process is None:
            command = [
                self._programs / "postgres",
                "-D",
                "data",
                "-h",
                "127.0.0.1",
                "-p",
                str(self.port),
                "-k",
                "",
            ]
            self._process = self._running.enter_context(
                running(
                    command, self._folder, ready=lambda: self.sql("SELECT 1"), cwd=self._folder, **self._user
                )
            )

    def stop(self):
        """With no checkpoint, so the next start recovers as after a crash."""
        process, self._process = self._process, None
        with self._running:
            if process is not None:
                process.send_signal(signal.SIGQUIT)  # Unlike a kill, it ends the backends too.
                process.wait(60)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def hung(self):
        """Its sockets stay open, and nothing answers."""
        backends = [pid for (pid,) in self.sql("SELECT pid FROM pg_stat_activity")]
        try:
            _signal([self._process.pid, *backends], signal.SIGSTOP)
            yield
        finally:
            _signal([*backends, self._process.pid], signal.SIGCONT)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def postgresql_server():
    programs = _programs()
    # Not under pytest's own folder, which only its owner may enter.
    folder = Path(tempfile.mkdtemp(prefix="tenure-postgresql-"))
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        server = PostgreSQL(programs, folder)
        stack.callback(server.stop)
        server.start()
        yield server


@pytest.fixture(scope="session")
def postgresql():
    """Shared by the tests of one process: take a `new_database()`, and leave the server running."""
    with postgresql_server() as server:
        yield server
