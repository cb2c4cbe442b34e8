from itertools import islice

import pytest

from tenure import ClientError, InputError
from tests.client.relay import relayed
from tests.client.served import shell
from tests.servers.process import wait_for


def test_the_tenant_is_the_tokens_own_and_an_operator_names_one(served):
    name = served.client("b").submit(shell("true")).name
    admin = served.client("admin")
    with pytest.raises(InputError, match="a tenant is needed"):
        admin.job(name)
    assert admin.for_tenant("b").wait(name).state == "accepted"
    assert [job.tenant for job in admin.jobs()] == ["b"]
    with pytest.raises(ClientError) as raised:
        served.client("a", tenant="b").job(name)
    assert (raised.value.status, raised.value.code) == (403, "forbidden")


def test_lists_go_through_their_pages(served, monkeypatch):
    monkeypatch.setattr("tenure.client.routes._PAGE", 2)
    client = served.client("b")
    names = [client.submit(shell("true", gpus=64)).name for _ in range(5)]
    assert sorted(job.name for job in client.jobs("refused", "failed")) == sorted(names)
    assert list(client.jobs("running")) == []
    numbers = [event.number for event in client.events(after=0)]
    assert numbers[:5] == [1, 2, 3, 4, 5]


def test_waiting_can_time_out(served):
    client = served.client("b")
    name = client.submit(shell("sleep 600")).name
    with pytest.raises(TimeoutError, match=name):
        client.wait(name, timeout=0)
    client.cancel(name)
    assert client.wait(name).state == "cancelled"


def test_logs_are_followed_across_a_preemption(served, tmp_path):
    borrower = served.client("b")
    older = borrower.submit(shell("sleep 600", "judged", gpus=2)).name
    # The one with less work to lose is preempted.
    assert wait_for(lambda: borrower.job(older).state == "running")
    script = "test -e mark && echo again || { touch mark; echo first; sleep 600; }"
    name = borrower.submit(shell(script, gpus=2, directory=str(tmp_path))).name
    parts = borrower.logs(name, run=1, follow=True)
    assert next(parts).text == "first\n"
    served.client("a").submit(shell("true", "reserved", gpus=2))
    assert [(part.run, part.text) for part in parts] == [(2, "again\n")]


def test_the_event_stream_resumes_with_no_gap_or_repeat(served):
    direct = served.client("b")
    direct.submit(shell("true", gpus=64))
    with relayed(served.port) as relay:
        stream = served.client("b", relay.url).events(follow=True)
        seen = list(islice(stream, 2))
        relay.cut()
        direct.submit(shell("true", gpus=64))
        every = list(direct.events())
        seen += islice(stream, len(every) - 2)
        stream.close()
    assert seen == every
    assert sum("/stream" in head for head in relay.requests) == 2


def test_following_a_job_that_never_ran_ends_with_it(served):
    client = served.client("b")
    name = client.submit(shell("true", data="hot")).name
    client.cancel(name)
    assert list(client.logs(name, run=1, follow=True)) == []
    with pytest.raises(ClientError, match="has had 0"):
        list(client.logs(name, run=2, follow=True))
