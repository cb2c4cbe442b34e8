"""The Merkle tree hash of RFC 9162, section 2.1.1, over a stream of any length."""

from hashlib import sha256


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Tree:
    """Keeps only the roots of its perfect subtrees: one for each bit that is set in its size."""

    def __init__(self) -> None:
        self.size = 0
        self._peaks: list[bytes] = []

    def append(self, leaf: bytes) -> None:
        node = sha256(b"\x00" + leaf).digest()
        carries = self.size
        while carries & 1:
            node = _parent(self._peaks.pop(), node)
            carries >>= 1
        self._peaks.append(node)
        self.size += 1

    def root(self) -> bytes:
        if not self._peaks:
            return sha256().digest()
        *earlier, node = self._peaks
        for peak in reversed(earlier):
            node = _parent(peak, node)
        return node

    def copy(self) -> "Tree":
        twin = Tree()
        twin.size, twin._peaks = self.size, self._peaks.copy()
        return twin
