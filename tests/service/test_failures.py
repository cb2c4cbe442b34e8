"""Servers that are killed, paused or cut off from their ledger, under load. `make soak` kills more often."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from random import Random

import pytest

from tenure import wire
from tests.servers.postgresql import postgresql_server
from tests.servers.process import wait_for
from tests.service.estate import Estate, refused
from tests.service.harness import TERMS

KILLS = int(os.environ.get("TENURE_KILLS", "5"))


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return None if request.param == "sqlite" else request.getfixturevalue("postgresql").new_database()


def test_no_job_is_lost_started_twice_or_billed_twice_however_the_server_is_killed(tmp_path, database):
    random = Random()
    with Estate(tmp_path, database) as estate:
        estate.start()
        with estate.busy():
            for _ in range(KILLS):
                estate.wait_for_submissions(3)
                time.sleep(random.uniform(0, 1.5))
                estate.kill()
                estate.start()
        statement = estate.audit()
        with estate.client() as client:
            assert client.status().epoch > KILLS
    print(f"{KILLS} kills, {len(statement.jobs)} jobs, {statement.scorecard.preemptions} preemptions")


def test_a_standby_takes_over_from_a_dead_leader_and_from_a_paused_one_that_then_wakes(tmp_path, postgresql):
    with Estate(tmp_path, postgresql.new_database(), replicas=2) as estate:
        estate.start(0)
        estate.start(1)
        assert (estate.leads(0), estate.leads(1)) == (True, False)
        with estate.busy():
            time.sleep(1)
            estate.kill(0)
            assert wait_for(lambda: estate.leads(1))
            estate.start(0)
            with estate.paused(1):
                assert wait_for(lambda: estate.leads(0))
                estate.wait_for_submissions(5)
            assert wait_for(
                lambda: (
                    "another replica" in (log := (tmp_path / "server-1.log").read_text())
                    or "no writes" in log
                )
            )
            assert (estate.leads(0), estate.leads(1)) == (True, False)
        estate.audit()


DISPOSED = TERMS.replace("h[1-2]", "h[1-4]").replace(
    "  tenants:",
    "    stops: {<<: *burst, lease: 2s, disposition: stop}\n"
    "    warned: {<<: *burst, lease: 2s, disposition: notice, preemption: {notice: 1s}}\n"
    "  tenants:",
)


def assert_fails_closed(estate, outage):
    def alive(name):
        with suppress(ProcessLookupError):
            os.kill(int((estate.folder / name).read_text()), 0)
            return True
        return False

    def submit(client, name, service_class):
        script = f'echo $$ > {estate.folder / name}; until [ -e "$TENURE_NOTICE" ]; do sleep 0.05; done'
        script += f"; touch {estate.folder / name}.warned; exec sleep 60"
        client.submit(
            wire.Submission(name=name, service_class=service_class, gpus=8, command=["sh", "-c", script])
        )

    estate.start()
    with estate.client("b", patience=0) as client:
        for name, service_class in (("finish", "burst"), ("stop", "stops"), ("notice", "warned")):
            submit(client, name, service_class)
            assert wait_for(lambda: alive(name) and client.job(name).state == "running")  # noqa: B023
        submit(client, "fills", "burst")
        submit(client, "next", "burst")
        assert wait_for(lambda: alive("fills") and client.job("fills").state == "running")
        with outage():
            assert wait_for(lambda: not estate.leads())
            assert refused(lambda: submit(client, "unheard", "burst"))
            assert wait_for(lambda: not alive("stop") and not alive("notice"))
            assert [path.stem for path in estate.folder.glob("*.warned")] == ["notice"]
            assert alive("finish")
            assert not (estate.folder / "next").exists(), "GPUs came free, and nothing may start on them"
        assert wait_for(lambda: estate.leads() and client.job("stop").runs[0].ended)
        endings = {name: client.job(name).runs[0].ended for name in ("finish", "stop", "notice")}
        assert endings == {"finish": None, "stop": "fault", "notice": "fault"}
        with estate.client() as operator:
            told = [x.event["standing"] for x in operator.events() if x.event.get("name") == "ledger"]
        assert told == ["failed", "holds"]
        for job in client.jobs():
            client.cancel(job.name)
        assert wait_for(lambda: not list(client.jobs("running")))


def test_while_postgresql_is_stopped_nothing_starts_and_each_run_follows_its_disposition(tmp_path):
    with postgresql_server() as server, Estate(tmp_path, server.new_database(), terms=DISPOSED) as estate:
        assert_fails_closed(estate, server.stopped)


def test_while_the_disk_is_full_nothing_starts_and_each_run_follows_its_disposition(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["env", "mount", "-t", "tmpfs", "-o", "size=8m", "small", disk], capture_output=True
    ).returncode:
        pytest.skip("this user cannot mount a small disk")

    @contextmanager
    def full():
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(9 << 20))
        yield
        (disk / "filler").unlink()

    try:
        with Estate(tmp_path, terms=DISPOSED, state=disk / "state") as estate:
            assert_fails_closed(estate, full)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
