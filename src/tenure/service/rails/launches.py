"""A proposed job's command and environment.

They are no part of the evidence, so the event holds only their digest. The journal keeps them for longer than
any proposal waits.
"""

import secrets
from collections.abc import Iterable
from hashlib import sha256
from typing import TYPE_CHECKING

import msgspec

from tenure.client import wire
from tenure.drivers.protocol import Launch
from tenure.model.rails import Submit
from tenure.service.rails.register import Proposal

if TYPE_CHECKING:
    from tenure.service.leader import Leader


def launch_of(asked: wire.Submission) -> Launch:
    return Launch(
        command=tuple(asked.command),
        env=asked.env,
        directory=asked.directory,
        notice_signal=asked.notice_signal,
    )


def seal(asked: wire.Submission) -> tuple[str, bytes]:
    """Its digest, and what to keep. Without a salt, a short secret in it could be guessed from the digest."""
    body = msgspec.json.encode({"salt": secrets.token_hex(16), "submit": asked.model_dump(mode="json")})
    return sha256(body).hexdigest(), body


def keep(leader: "Leader", digest: str, body: bytes) -> None:
    leader.journal.keep(_key(digest), body)


def of(leader: "Leader", proposals: Iterable[Proposal]) -> dict[str, wire.Submission]:
    """By the proposal's id. One that is gone, or is not what its event says, is left out."""
    digests = {p.made.proposal: p.made.deed.launch for p in proposals if isinstance(p.made.deed, Submit)}
    kept = leader.journal.kept({_key(each) for each in digests.values()})
    return {
        proposal: wire.Submission.model_validate(msgspec.json.decode(body)["submit"])
        for proposal, digest in digests.items()
        if (body := kept.get(_key(digest))) and sha256(body).hexdigest() == digest
    }


def _key(digest: str) -> str:
    return f"launch:{digest}"
