"""No change to a packet goes unnoticed, whether or not its signer signs it again."""

import json

import msgspec
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tenure.evidence.head import History, sign_head
from tenure.evidence.keys import signing_key
from tenure.evidence.since import read_older
from tenure.model.errors import InputError
from tenure.model.events import Event
from tests.evidence.editing import MANIFEST, failures, members_of, rows, signed_again, with_rows, zipped
from tests.evidence.history import write

EVENTS, LINES = "events.jsonl", "invoice-lines.jsonl"

# The fixture's packet is only read: each example writes a copy.
many = settings(max_examples=100, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@st.composite
def altered(draw, value):
    """The same JSON but for one value."""
    if isinstance(value, dict) and value:
        key = draw(st.sampled_from(list(value)))
        return value | {key: draw(altered(value[key]))}
    if isinstance(value, list):
        return draw(st.sampled_from([[*value, 0], value[1:] or [1]]))
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + draw(st.sampled_from([-60_000, -1, 1, 60_000]))
    return f"{value}1"


@st.composite
def tampered(draw, original, kinds=("alter", "drop", "add", "reorder")):
    changed, anywhere = list(original), st.integers(0, len(original) - 1)
    index = draw(anywhere)
    match draw(st.sampled_from(kinds)):
        case "alter":
            changed[index] = draw(altered(changed[index]))
        case "drop":
            del changed[index]
        case "add":
            changed.insert(index, original[draw(anywhere)])
        case "reorder":
            changed.insert(draw(anywhere), changed.pop(index))
    assume(changed != original)
    return changed


def is_rejected(path, **options):
    try:
        return bool(failures(path, **options))
    except InputError:
        return True


def with_new_root(members):
    """All that an operator can redo without running accounting: hashes, Merkle root, head and signatures."""
    history = History()
    for stored in members[EVENTS].splitlines():
        history.append(msgspec.json.decode(stored, type=Event), stored)
    *_, pool, contract = members["head.txt"].decode().partition("\n\n")[0].split("\n")
    head = history.head({"pool.json": pool.split()[1], "contract.json": contract.split()[1]})
    members = members | {"head.txt": sign_head(head, signing_key()).encode()}
    tree = history.tree
    return signed_again(
        members, lambda signed: signed["predicate"].update(events=tree.size, root=tree.root().hex())
    )


def test_the_tools_here_spoil_nothing_by_themselves(packet):
    members = members_of(packet)
    for name in (EVENTS, LINES):
        members = with_rows(members, name, rows(members, name))
    copy = zipped(packet.with_name("copy.zip"), with_new_root(members))
    assert not is_rejected(copy, since=read_older(packet))


@many
@given(st.data())
def test_any_change_to_the_events_fails(packet, data):
    members = members_of(packet)
    members = with_rows(members, EVENTS, data.draw(tampered(rows(members, EVENTS))))
    assert failures(zipped(packet.with_name("copy.zip"), members))
    assert is_rejected(zipped(packet.with_name("copy.zip"), signed_again(members)))


@many
@given(st.data())
def test_any_change_to_a_line_fails_though_signed_again(packet, data):
    members = members_of(packet)
    lines = data.draw(tampered(rows(members, LINES), kinds=("alter", "drop", "add")))
    found = failures(zipped(packet.with_name("copy.zip"), signed_again(with_rows(members, LINES, lines))))
    assert found
    assert all(each.startswith(LINES) for each in found)


@many
@given(st.data(), st.sampled_from(["invoices.json", "scorecard.json"]))
def test_any_change_to_a_total_or_a_score_fails_though_signed_again(packet, data, name):
    members = members_of(packet)
    members[name] = json.dumps(data.draw(altered(json.loads(members[name])))).encode()
    assert failures(zipped(packet.with_name("copy.zip"), signed_again(members)))[0].startswith(name)


# Most changes make a stream that no operator could bill, and those are passed over.
@settings(many, suppress_health_check=[*many.suppress_health_check, HealthCheck.filter_too_much])
@given(st.data())
def test_history_that_is_rewritten_and_billed_anew_fails_against_the_older_packet(packet, data):
    """Such a packet is sound in itself. Only what was signed before gives it away."""
    *lasting, waiting, closed = rows(members_of(packet), EVENTS)
    changed = data.draw(tampered(lasting))
    try:
        rewritten = write(
            packet.with_name("copy.zip"), msgspec.convert([*changed, waiting, closed], list[Event])
        )
    except (InputError, msgspec.ValidationError):
        assume(False)
    assert not failures(rewritten)
    assert failures(rewritten, since=read_older(packet))[0].startswith("--since")


@many
@given(st.data())
def test_any_changed_byte_of_a_signed_member_fails(packet, data):
    members = members_of(packet)
    name = data.draw(st.sampled_from(sorted(members.keys() - {MANIFEST})))
    content = bytearray(members[name])
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    copy = zipped(packet.with_name("copy.zip"), members | {name: bytes(content)})
    assert failures(copy) == [f"{name}: changed since it was signed"]


@many
@given(st.data(), st.sampled_from(["pool.json", "contract.json"]))
def test_any_change_to_the_terms_is_rejected_without_a_crash(packet, data, name):
    members = members_of(packet)
    members[name] = json.dumps(data.draw(altered(json.loads(members[name])))).encode()
    assert is_rejected(zipped(packet.with_name("copy.zip"), signed_again(members)))
