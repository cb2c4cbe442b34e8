from hashlib import sha256

from hypothesis import given
from hypothesis import strategies as st

from tenure.evidence.merkle import Tree


def tree_of(leaves):
    tree = Tree()
    for leaf in leaves:
        tree.append(leaf)
    return tree


def by_definition(leaves):
    if len(leaves) < 2:
        return sha256(b"\x00" + leaves[0] if leaves else b"").digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\x01" + by_definition(leaves[:split]) + by_definition(leaves[split:])).digest()


@given(st.lists(st.binary(max_size=4), max_size=70))
def test_root_is_that_of_the_rfcs_recursive_definition(leaves):
    assert tree_of(leaves).root() == by_definition(leaves)


def test_root_of_certificate_transparencys_eight_test_leaves():
    leaves = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657"]
    leaves.append("606162636465666768696a6b6c6d6e6f")
    root = tree_of(map(bytes.fromhex, leaves)).root()
    assert root.hex() == "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328"


def test_a_copy_stays_as_it_was():
    tree = tree_of([b"a", b"b", b"c"])
    copy = tree.copy()
    tree.append(b"d")
    assert (copy.size, copy.root()) == (3, by_definition([b"a", b"b", b"c"]))
