"""Names from the estate enter a survey only through a `Mask`, which `--redact` turns on."""

import re
from collections import defaultdict
from typing import Final

_PUBLIC: Final = frozenset(("default", "default-scheduler", "volcano", "kai-scheduler", "runai-scheduler"))
_ADDRESS: Final = re.compile(
    r"\b[a-z][a-z0-9+]{1,10}://[^\s`]*[^\s`.,;)]"
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}\b"
    r"|\b[0-9a-f]{1,4}(?:(?::[0-9a-f]{1,4}){7}|(?::[0-9a-f]{1,4}){0,6}::[0-9a-f:]*)",
    re.IGNORECASE,
)


class Mask:
    """Masks are numbered in order of appearance. A hash of a name or an address could be guessed back."""

    def __init__(self, on: bool) -> None:
        self.on = on
        self._given: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def plain(self, kind: str, name: object) -> str:
        text = str(name)
        if not self.on or text in _PUBLIC:
            return text
        given = self._given[kind]
        return given.setdefault(text, f"{kind}-{len(given) + 1}")

    def __call__(self, kind: str, name: object) -> str:
        """The name as it stands in a finding's text."""
        return code(self.plain(kind, name))

    def prose(self, text: str) -> str:
        """Free text, without its addresses and the names that have been masked so far."""
        if not self.on:
            return text
        text = _ADDRESS.sub(lambda found: self.plain("address", found[0]), text)
        for name, mask in self._given["person"].items():
            for spelling in (name, *(word for word in name.split() if len(word) > 2)):
                text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", mask, text)
        return text


def code(text: object) -> str:
    return "`" + " ".join(str(text).replace("`", "'").split()) + "`"
