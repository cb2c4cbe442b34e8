"""What goes in comes out, the same from both databases."""

import pytest

from tenure.ledger.rows import (
    WHOLE,
    Batch,
    EventRow,
    JobChange,
    LedgerUnavailableError,
    LineRow,
    ReplyRow,
    Snapshot,
)
from tests.ledger.making import at_once, job, on_sqlite, sql, submission, token

EVERY_BYTE = bytes(range(256))
AWKWARD = ["'; DROP TABLE jobs; --", '{"a",NULL}', "NULL", "%s %b ? :x {}", "\\", "é😀", " "]
UNSTORABLE = ["a\0b", "\ud800"]


def test_a_batch_is_there_for_the_next_process(ledger, lease, location, opened):
    events = [
        EventRow(WHOLE, 0, None, EVERY_BYTE),
        EventRow(WHOLE, 1, "a/x", b""),
        EventRow("a", 0, "a/x", b"2"),
    ]
    lease.commit(Batch(7, events, [job("a/x")], lines=[LineRow("a", 1, EVERY_BYTE)]))
    ledger.close()
    again = opened(location)
    assert again.sizes() == {WHOLE: 2, "a": 1}
    assert list(again.events(WHOLE)) == [EVERY_BYTE, b""]
    assert again.job_events(WHOLE, "a/x") == [events[1]]
    assert again.job("a/x") == job("a/x")
    assert list(again.lines("a", 1)) == [EVERY_BYTE]
    assert again.leadership() == (1, "http://first", 7)


def test_a_new_ledger_is_empty(ledger):
    assert ledger.leadership() == (0, None, 0)
    assert ledger.sizes() == ledger.launches(["x"]) == {}
    assert [*ledger.events(WHOLE), *ledger.snapshots(), *ledger.lines("a", 1), *ledger.tokens()] == []


@pytest.mark.parametrize("repeated", ["events", "jobs", "replies"])
def test_a_batch_that_repeats_a_row_is_refused_whole(ledger, lease, repeated):
    lease.commit(submission(0))
    bad = submission(1)
    bad.changes.append(JobChange("a/0", "done", b"", None))
    getattr(bad, repeated).extend(getattr(submission(0), repeated))
    with pytest.raises(LedgerUnavailableError):
        lease.commit(bad)
    assert (ledger.sizes(), ledger.job("a/1"), ledger.job("a/0").state) == ({WHOLE: 1}, None, "waiting")
    assert (list(ledger.lines("a", 1)), ledger.leadership().horizon) == ([b"line 0"], 0)
    lease.commit(submission(1))
    assert ledger.sizes() == {WHOLE: 2}


def test_changes_apply_after_jobs_and_the_last_one_stands(ledger, lease):
    lease.commit(Batch(0, jobs=[job("old"), job("other")]))
    steps = [("running", b"1", None), ("done", b"2", b"story")]
    changes = [JobChange(name, *step) for step in steps for name in ("old", "new")]
    lease.commit(Batch(0, jobs=[job("new")], changes=changes))
    for name in ("old", "new"):
        assert ledger.job(name) == job(name)._replace(state="done", summary=b"2", record=b"story")
    lease.commit(Batch(0, changes=[JobChange("old", "waiting", b"summary", None)]))
    assert [ledger.job("old"), ledger.job("other")] == [job("old"), job("other")]


def test_more_rows_than_fit_a_statement_or_a_chunk(ledger, lease):
    bodies = [b"%d" % number for number in range(10_001)]
    names = [body.decode() for body in bodies]
    events = [EventRow(WHOLE, number, None, body) for number, body in enumerate(bodies)]
    lines, replies = (
        [LineRow("a", 1, body) for body in bodies],
        [ReplyRow(name, "", 0, b"") for name in names],
    )
    lease.commit(Batch(0, events, [job(name) for name in names], [], lines, replies))
    lease.commit(Batch(0, changes=[JobChange(name, "done", b"", None) for name in names]))
    assert list(ledger.events(WHOLE)) == list(ledger.lines("a", 1)) == bodies
    assert list(ledger.events(WHOLE, 4_999, 10_000)) == bodies[4_999:10_000]
    assert len(ledger.launches(names)) == len(ledger.jobs("a", ["done"], None, 20_000)) == len(names)
    assert lease.known(names, names) == (set(names), dict(zip(names, replies, strict=True)))
    lease.forget_replies(1)
    assert lease.known([], names) == (set(), {})


def test_reading_events_keeps_no_writer_waiting_and_ends_where_the_stream_did(ledger, lease):
    lease.commit(submission(0))
    lease.commit(submission(1))
    reading = ledger.events(WHOLE, 0, 99)
    assert next(reading) == b"event 0"
    lease.commit(submission(2))
    assert list(reading) == [b"event 1"]


def test_a_gap_in_a_stream_is_not_passed_over(ledger, lease):
    lease.commit(submission(0))
    lease.commit(submission(2))
    with pytest.raises(LedgerUnavailableError, match="missing"):
        list(ledger.events(WHOLE))


@pytest.mark.parametrize(
    ("tenant", "states"), [(None, []), ("a", []), (None, ["done"]), ("b", ["done", "lost"])]
)
def test_jobs_come_a_page_at_a_time_newest_first(ledger, lease, tenant, states):
    rows = [
        job(f"j{n}", "ab"[n % 2], (1 << 41) + n // 7, ("done", "lost", "waiting")[n % 3]) for n in range(40)
    ]
    lease.commit(Batch(0, jobs=[row._replace(record=b"story") for row in rows]))
    listed, after = [], None
    while page := ledger.jobs(tenant, states, after, 4):
        assert len(page) <= 4
        listed, after = listed + page, (page[-1].submitted, page[-1].name)
    wanted = [row for row in rows if tenant in (None, row.tenant) and row.state in (states or [row.state])]
    wanted.sort(key=lambda row: (row.submitted, row.name), reverse=True)
    assert listed == [row._replace(launch=b"") for row in wanted]


def test_text_is_ordered_by_code_point_whatever_the_servers_locale(postgresql, opened, tmp_path):
    names = ["B", "a", "_z", "a-b", "ab", "é", "Z", "😀", "\uffff"]
    for location in (postgresql.new_database("LOCALE_PROVIDER icu ICU_LOCALE 'en'"), tmp_path / "ledger.db"):
        ledger = opened(location)
        ledger.try_to_lead("").commit(Batch(0, jobs=[job(name) for name in names]))
        assert [row.name for row in ledger.jobs(None, [], (0, "ab"), 3)] == ["a-b", "a", "_z"]
        assert [row.name for row in ledger.jobs(None, [], None, 2)] == ["😀", "\uffff"]


def test_text_stays_text(ledger, lease):
    events = [EventRow(text, 0, text, b"") for text in AWKWARD]
    lease.commit(Batch(0, events, [job(text, text, state=text) for text in AWKWARD]))
    assert ledger.sizes() == dict.fromkeys(AWKWARD, 1)
    assert lease.known([*AWKWARD, "other"], [])[0] == set(AWKWARD)
    for text in AWKWARD:
        assert [row.name for row in ledger.jobs(text, [text], None, 9)] == [text]
        assert ledger.job_events(text, text) == [EventRow(text, 0, text, b"")]


@pytest.mark.parametrize("text", UNSTORABLE, ids=ascii)
def test_what_could_never_be_stored_is_simply_not_found(ledger, lease, text):
    lease.commit(submission(0))
    assert [ledger.job(text), ledger.token(text), ledger.setting(text)] == [None] * 3
    assert [*ledger.events(text), *ledger.job_events(WHOLE, text), *ledger.lines(text, 1)] == []
    assert ledger.jobs(text, [], None, 9) == ledger.jobs(None, [text], None, 9) == []
    assert ledger.jobs(None, [], (1, text), 9) == []
    assert (ledger.launches([text]), lease.known([text], [text])) == ({}, (set(), {}))
    assert not ledger.revoke_token(text, 1)
    with pytest.raises(ValueError, match="principal"):
        ledger.add_token(token("t")._replace(principal=text))


@pytest.mark.parametrize("huge", [1 << 40, 1 << 70])
def test_huge_numbers_are_no_trouble(ledger, lease, huge):
    lease.commit(submission(0))
    assert [
        *ledger.lines("a", huge),
        *ledger.events(WHOLE, huge),
        *ledger.jobs("a", [], (-huge, ""), 1),
    ] == []
    assert len(list(ledger.events(WHOLE, -huge, huge))) == len(ledger.jobs(None, [], None, huge)) == 1


def test_any_idempotency_key_is_remembered_until_it_is_forgotten(lease):
    keys = [*UNSTORABLE, "".join(map(str, range(9000)))]
    replies = {key: ReplyRow(key, "print", (1 << 41) + at, EVERY_BYTE) for at, key in enumerate(keys)}
    lease.commit(Batch(0, replies=list(replies.values())))
    assert lease.known([], [*keys, "new"]) == (set(), replies)
    lease.forget_replies((1 << 41) + 1)
    assert set(lease.known([], keys)[1]) == set(keys[1:])


def test_the_newest_two_snapshots_are_kept(ledger, lease):
    for number, body in [(1, b"a"), (2, b"b"), (1 << 40, b"stale"), (1 << 40, EVERY_BYTE * 9000)]:
        lease.save_snapshot(Snapshot(number, body))
    assert list(ledger.snapshots()) == [Snapshot(1 << 40, EVERY_BYTE * 9000), Snapshot(2, b"b")]


def test_snapshots_tokens_and_reads_go_on_beside_commits(ledger, lease):
    calls = [
        lambda n: lease.commit(submission(n)),
        lambda n: lease.save_snapshot(Snapshot(n, b"state")),
        lambda n: ledger.add_token(token(str(n))),
        lambda n: lease.known([f"a/{n}"], []),
        lambda n: list(ledger.events(WHOLE)),
    ]
    at_once(lambda call: [call(n) for n in range(30)], calls)
    assert (ledger.sizes(), len(ledger.tokens()), next(ledger.snapshots()).number) == ({WHOLE: 30}, 30, 29)


def test_of_replicas_that_settle_at_once_one_has_its_way(location, opened):
    replicas = [opened(location) for _ in range(4)]
    (standing,) = set(at_once(lambda n: replicas[n].settle("origin", str(n)), range(4)))
    assert replicas[0].setting("origin") == replicas[1].settle("origin", "late") == standing


def test_there_is_only_ever_one_first_token(location, opened):
    replicas = [opened(location) for _ in range(4)]
    assert sum(at_once(lambda n: replicas[n].add_first_token(token(str(n))), range(4))) == 1
    (first,) = replicas[0].tokens()
    replicas[0].revoke_token(first.id, 5)
    assert not replicas[0].add_first_token(token("again"))


def test_a_token_is_revoked_once(ledger):
    ledger.add_token(token("newer", created=2))
    ledger.add_token(token("older", created=1))
    assert [ledger.revoke_token("older", 1 << 41), ledger.revoke_token("older", 1 << 42)] == [True, True]
    assert not ledger.revoke_token("none", 9)
    assert ledger.tokens() == [token("older")._replace(revoked=1 << 41), token("newer", created=2)]
    assert ledger.token("newer") == token("newer", created=2)


@on_sqlite
def test_sqlites_files_are_their_owners_alone(location, lease):
    lease.commit(submission(0))
    modes = {path.name: path.stat().st_mode & 0o777 for path in location.parent.iterdir()}
    assert modes == dict.fromkeys(["ledger.db", "ledger.db-wal", "ledger.db-shm", "ledger.db.lock"], 0o600)
    assert location.parent.stat().st_mode & 0o777 == 0o700
    assert sql(location, "PRAGMA journal_mode") == [("wal",)]
