import pytest

from tenure.terms.selectors import Condition, follows_from, keys_in, selects, spell

LABELS = {"zone": "a", "disks": "4", "example.com/empty": "", "in": "notin"}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        (Condition("zone", "In", ("a", "b")), True),
        (Condition("zone", "NotIn", ("a", "b")), False),
        (Condition("rack", "NotIn", ("a",)), True),
        (Condition("rack", "In", ("",)), False),
        (Condition("example.com/empty", "In", ("",)), True),
        (Condition("example.com/empty", "Exists"), True),
        (Condition("zone", "DoesNotExist"), False),
        (Condition("in", "In", ("notin",)), True),
        (Condition("disks", "Gt", ("3",)), True),
        (Condition("disks", "Lt", ("4",)), False),
        (Condition("zone", "Gt", ("3",)), False),
        (Condition("rack", "Lt", ("3",)), False),
    ],
    ids=str,
)
def test_a_condition_means_the_same_once_it_is_spelt(condition, holds):
    selector = spell([[Condition("zone", "Exists"), condition, Condition("spot", "DoesNotExist")]])
    assert condition.holds(LABELS) is holds
    assert selects(selector, LABELS) is holds
    assert keys_in([selector]) == {"zone", "spot", condition.key}


def test_one_alternative_is_enough_and_an_empty_one_selects_nothing():
    assert selects("zone in (b) | disks>2", LABELS)
    assert not selects(spell([[], [Condition("zone", "In", ("b",))]]), LABELS)


def test_only_what_is_stated_ensures_a_selector():
    assert follows_from("zone in (a,b)", {"zone": "a"})
    assert not follows_from("zone notin (b)", {})
    assert not follows_from("!spot", {"zone": "a"})
