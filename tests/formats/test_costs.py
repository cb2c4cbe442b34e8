from decimal import Decimal

import pytest

from tenure.formats.costs import load_costs
from tenure.model.costs import Estimate, Item, StatedCosts, Unit
from tenure.model.errors import InputError


@pytest.fixture
def load(tmp_path):
    def costs(text, encoding="utf-8"):
        (tmp_path / "costs.yaml").write_text(text, encoding=encoding)
        return load_costs(tmp_path / "costs.yaml", {"pooled": "USD", "fixed": "USD"})

    return costs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_packets_own_costs_replace_the_shared_ones(load, encoding):
    text = """
        currency: usd
        all: {hardware: billed, staff: 0.10, power: 5}
        packets:
          pooled: {hardware: {low: 1.10, high: 1.30, per: pool-gpu-hour}, power: unstated}
    """
    staff = {Item.STAFF: Estimate(Decimal("0.10"), Decimal("0.10"))}
    own = Estimate(Decimal("1.10"), Decimal("1.30"), Unit.POOL_GPU_HOUR)
    assert load(text.replace("\n", "\r\n"), encoding) == {
        "pooled": StatedCosts(items=staff | {Item.HARDWARE: own}),
        "fixed": StatedCosts(items=staff | {Item.POWER: Estimate(Decimal(5), Decimal(5))}, billed=True),
    }


def test_one_file_may_describe_more_packets_than_are_compared(load):
    assert list(load("packets: {pooled: {}, fixed: {}, rented: {}}")) == ["pooled", "fixed"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "packets:\n  fixed: {}\n  poled: {}",
            "costs.yaml:3: no packet is named 'poled'. Did you mean 'pooled'?",
        ),
        (
            "all:\n  licenses: 5",
            "costs.yaml:2: a packet's costs has no key 'licenses'. Did you mean 'licences'?",
        ),
        ("all:\n  staff: {low: 5, high: 4}", "costs.yaml:2: high, 4, is below low, 5"),
        ("all:\n  staff: {cost: 5, high: 6}", "either cost, or low and high"),
        ("all:\n  staff: {per: hour}", "either cost, or low and high"),
        ("all:\n  staff: 1,200", "not an amount"),
        ("all:\n  staff: [1,200]", "is a list"),
        ("all:\n  staff: {low: 1,200, high: 1,500}", "a comma ends a value"),
        ("all:\n  staff: -5", "not an amount"),
        ("all:\n  staff: billed", "not an amount"),
        ("all:\n  staff: {cost: 5, per: month}", "pool-gpu-hour"),
        ("currency: EUR", "these costs are in 'EUR', and 'pooled' in 'USD'"),
        ("", "is empty"),
        ("- 5", "is a list"),
    ],
)
def test_mistake_is_named_with_its_line(load, text, said):
    with pytest.raises(InputError) as error:
        load(text)
    assert said in str(error.value)
