"""Rows for tests, and ways to reach a ledger from outside."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Barrier

import psycopg
import pytest

from tenure.ledger.rows import WHOLE, Batch, EventRow, JobRow, LineRow, ReplyRow, TokenRow
from tests.servers.process import wait_for

on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
on_postgresql = pytest.mark.parametrize("location", ["postgresql"], indirect=True)


def job(name, tenant="a", submitted=0, state="waiting"):
    return JobRow(name, tenant, submitted, b"launch " + name.encode(), state, b"summary", None)


def token(id, created=1):
    return TokenRow(id, b"\0digest", "ada", "operator", None, created, "first start", 1 << 45, None)


def submission(number, body=None):
    """A row for every table that a batch can write."""
    name = f"a/{number}"
    return Batch(
        horizon=number,
        events=[EventRow(WHOLE, number, name, body or b"event %d" % number)],
        jobs=[job(name, submitted=number)],
        lines=[LineRow("a", 1, b"line %d" % number)],
        replies=[ReplyRow(f"key {number}", "print", number, b"reply")],
    )


def sql(location, *statements):
    """As an administrator would, with none of the ledger's own settings. Gives the last one's rows."""
    if isinstance(location, Path):
        connection = sqlite3.connect(location, isolation_level=None)
    else:
        connection = psycopg.connect(location, autocommit=True)
    with closing(connection):
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def lead(ledger, address="http://next"):
    """Stands by until it leads."""
    leases = []

    def leads():
        leases.append(ledger.try_to_lead(address))
        return leases[-1]

    assert wait_for(leads), "it never led"
    return leases[-1]


def at_once(call, arguments):
    barrier = Barrier(len(arguments))

    def run(argument):
        barrier.wait()
        return call(argument)

    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(run, arguments))
