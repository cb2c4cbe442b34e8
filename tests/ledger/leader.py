"""A leader in a process of its own, for tests to kill and pause."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psycopg
from sqlalchemy import Engine, event

from tenure.ledger import Ledger
from tenure.ledger.rows import WHOLE, DeposedError, LedgerUnavailableError, Snapshot
from tests.ledger.making import submission


@contextmanager
def leader(location, how="steadily"):
    """It prints the number of each event that it has committed, and at last `deposed`."""
    command = [sys.executable, "-m", __name__, str(location), how]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _pause(*_):
    os.kill(os.getpid(), signal.SIGSTOP)


def _pause_in_a_transaction(lease):
    def before(connection, cursor, statement, *_):
        if statement == "COMMIT":
            _pause()

    event.listen(Engine, "before_cursor_execute", before)
    lease.save_snapshot(Snapshot(1, b"from the deposed"))


def _pause_in_a_statement(lease):
    """The server has carried out a commit, holds its locks, and waits for the protocol's last message."""
    execute = psycopg.Connection.execute

    def without_sync(session, *args, **options):
        psycopg.Connection.execute = execute
        with session.pipeline():
            cursor = execute(session, *args, **options)
            assert cursor.fetchall()
            _pause()
        return cursor

    psycopg.Connection.execute = without_sync
    lease.commit(submission(1, b"from the deposed"))


def _main(location, how):
    ledger = Ledger.open(location)
    while not (lease := ledger.try_to_lead(f"http://{os.getpid()}")):
        time.sleep(0.05)
    for number in count(ledger.sizes().get(WHOLE, 0)):
        try:
            lease.commit(submission(number, b"epoch %d" % lease.epoch))
        except LedgerUnavailableError:
            continue
        except DeposedError:
            print("deposed", flush=True)
            return
        print(number, flush=True)
        with suppress(LedgerUnavailableError):
            _AFTER[how](lease)
        how = "steadily"


_AFTER = {
    "steadily": lambda _: time.sleep(0.005),
    "between commits": _pause,
    "in a transaction": _pause_in_a_transaction,
    "in a statement": _pause_in_a_statement,
}

if __name__ == "__main__":
    _main(*sys.argv[1:])
