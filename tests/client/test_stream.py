"""Reading server-sent events, however the network cuts them up."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenure import ClientError
from tenure.client import wire
from tenure.client.stream import events_in


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text()), st.sampled_from(["\n", "\r\n"]), st.integers(1, 40))
def test_whole_events_are_given_and_one_that_is_cut_short_is_not(texts, end, size):
    events = [wire.Event(number=number, event={"said": text}) for number, text in enumerate(texts)]
    sent = "".join(f": hello\n\nid: {each.number}\ndata: {each.model_dump_json()}\n\n" for each in events)
    data = f'{sent}data: {{"number": 9, "event": {{}}}}\n'.replace("\n", end).encode()
    assert list(events_in(data[at : at + size] for at in range(0, len(data), size))) == events


@pytest.mark.parametrize("data", [b"", b"[", b"{}", b"\xff"])
def test_what_is_no_event_is_an_error_of_the_call(data):
    with pytest.raises(ClientError, match="Check the URL"):
        list(events_in([b"data: %s\n\n" % data]))
