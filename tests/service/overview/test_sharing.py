import asyncio

import pytest

from tenure.service.overview.sharing import Meter, Shared


@pytest.fixture(autouse=True)
def _lasting(monkeypatch):
    monkeypatch.setattr("tenure.service.overview.sharing._FRESH_S", 600)


def counting(seconds=0):
    made = []

    async def make(meter):
        meter.seconds += seconds
        made.append(await asyncio.sleep(0))
        return len(made)

    return make


def test_a_cheap_view_is_shared_until_its_own_stream_grows(desk):
    async def story():
        shared, of_a, of_all = Shared(desk.service), counting(), counting()
        assert await asyncio.gather(*(shared.get(None, "x", of_all) for _ in range(5))) == [1] * 5
        assert await shared.get("a", "x", of_a) == 1
        await asyncio.to_thread(desk.run, "b", "job", "burst")
        assert (await shared.get(None, "x", of_all), await shared.get("a", "x", of_a)) == (2, 1)

    asyncio.run(story())


def test_a_costly_view_rests_whatever_happens(desk):
    async def story():
        shared, make = Shared(desk.service), counting(seconds=60)
        await shared.get(None, "x", make)
        await asyncio.to_thread(desk.run, "b", "job", "burst")
        assert await shared.get(None, "x", make) == 1

    asyncio.run(story())


def test_a_failure_is_not_kept(desk):
    async def fail(_):
        raise LookupError

    async def story():
        shared = Shared(desk.service)
        with pytest.raises(LookupError):
            await shared.get(None, "x", fail)
        assert await shared.get(None, "x", counting()) == 1

    asyncio.run(story())


def test_long_reading_is_spread_over_the_leaders_turns(desk, monkeypatch):
    monkeypatch.setattr("tenure.service.overview.sharing._TURN_S", 0)
    turns, read = [], desk.service.read
    monkeypatch.setattr(desk.service, "read", lambda work: turns.append(work) or read(work))
    found = asyncio.run(Meter(desk.service).read_each(lambda _, item: item or None, [1, 0, 2]))
    assert (found, len(turns)) == ([1, 2], 3)
