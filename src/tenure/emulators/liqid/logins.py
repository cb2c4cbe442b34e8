"""Who is calling: nobody, a user by Basic, or a label by its digest key. Its owner holds the lock."""

import secrets
from base64 import b64encode
from email.message import Message

from tenure.emulators.liqid.entities import Entity
from tenure.emulators.liqid.envelope import RefusedError


class Logins:
    def __init__(self, login: tuple[str, str] | None) -> None:
        self._basic = b64encode(":".join(login).encode()) if login else None
        self._labels: dict[str, str] = {}
        """By key, revoked ones too: the log names a refused sender."""
        self.keys: dict[str, str] = {}
        """The live ones, by label."""

    def labels(self) -> set[str]:
        return set(self._labels.values())

    def sender(self, headers: Message) -> str:
        if "X-API-Key" in headers:
            return self._labels.get(str(headers["X-API-Key"]), "(unknown key)")
        return "(basic)" if "Authorization" in headers else "(anonymous)"

    def admit(self, headers: Message) -> None:
        """A key that is sent must be live, even where no login is needed. So revoking one always fences."""
        if "X-API-Key" not in headers:
            self.admit_user(headers)
        elif self.keys.get(self.sender(headers)) != str(headers["X-API-Key"]):
            raise RefusedError("the key is not valid", 401)

    def admit_user(self, headers: Message) -> None:
        scheme, _, given = str(headers.get("Authorization", "")).partition(" ")
        offered = given.encode(errors="replace") if scheme.lower() == "basic" else b""
        if self._basic and not secrets.compare_digest(offered, self._basic):
            raise RefusedError("the user or the password is missing or wrong", 401)

    def issue(self, label: str) -> Entity:
        if label in self.keys:
            raise RefusedError("the label has a key already", 409)
        key = self.keys[label] = secrets.token_hex(16)
        self._labels[key] = label
        return {"digest_id": len(self._labels), "digest_key": key, "digest_label": label}

    def revoke(self, label: str) -> None:
        if not self.keys.pop(label, None):
            raise RefusedError("the label has no key", 404)
