"""Connecting to PostgreSQL so that nothing waits for ever, and no message shows the password."""

import os
from typing import Any, Final, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict

from tenure.ledger.database import PATIENCE_SECONDS
from tenure.model.errors import InputError, Problem

T = TypeVar("T")

_TICK_SECONDS: Final = 0.1

_DEFAULTS: Final = {
    "fallback_application_name": "tenure",
    "connect_timeout": PATIENCE_SECONDS,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "target_session_attrs": "read-write",
}
_VARIABLES: Final = {"connect_timeout": "PGCONNECT_TIMEOUT", "target_session_attrs": "PGTARGETSESSIONATTRS"}

# The server gives up before we do, so that it is mostly the server that says why. Every statement has an
# index that gives its rows in order, which the planner must use even when its statistics are stale.
_SETTINGS: Final = f"""
    SET statement_timeout = {PATIENCE_SECONDS * 1000 - 500};
    SET idle_in_transaction_session_timeout = {PATIENCE_SECONDS * 1000};
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""


class Session(psycopg.Connection[tuple[Any, ...]]):
    """Gives up on a silent server. One that is hung enforces no timeout, and its kernel keeps TCP content."""

    patient = False

    def wait(self, gen: PQGen[T], *_: Any, **__: Any) -> T:
        return super().wait(gen if self.patient else self._watched(gen), _TICK_SECONDS)

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        # Ticks are counted, and no clock is read, so that our own pause is not taken for the server's.
        silent = 0
        try:
            wanted = next(exchange)
            while silent * _TICK_SECONDS < PATIENCE_SECONDS:
                ready = yield wanted
                silent = 0 if ready else silent + 1
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
        self.pgconn.finish()
        raise psycopg.OperationalError(f"no answer for {PATIENCE_SECONDS} s")


def parse(url: str) -> dict[str, Any]:
    """libpq's own complaints quote the URL, so they are not passed on."""
    try:
        parts = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        parts = None
    # A password with a bare @ or / runs over into the parts that are shown.
    if (
        parts is None
        or any("@" in str(parts.get(key, "")) for key in ("host", "dbname"))
        or str(parts.get("port", "")).strip("0123456789,")
    ):
        remedy = (
            "Write postgresql://USER:PASSWORD@HOST:PORT/NAME, and percent-encode any @ / ? or % in a part."
        )
        raise InputError(Problem("the database's URL cannot be read", remedy))
    defaults = {key: value for key, value in _DEFAULTS.items() if _VARIABLES.get(key, "") not in os.environ}
    return {**defaults, **parts, "client_encoding": "UTF8"}


def describe(parts: dict[str, Any]) -> str:
    user = f"{parts['user']}@" if "user" in parts else ""
    port = f":{parts['port']}" if "port" in parts else ""
    return f"postgresql://{user}{parts.get('host', '')}{port}/{parts.get('dbname', '')}"


def connect(parts: dict[str, Any]) -> Session:
    session = Session.connect(autocommit=True, **parts)
    try:
        if (encoding := session.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            cause = f"this database's encoding is {encoding}, which cannot hold every name"
            raise InputError(Problem(cause, "Create it with ENCODING 'UTF8'.", describe(parts)))
        session.execute(_SETTINGS)
    except BaseException:
        session.close()
        raise
    return session
