import json
import os

import pytest

from tests.drill import beds

thorough = pytest.mark.skipif(not os.environ.get("TENURE_ALL_DRILLS"), reason="slow: set TENURE_ALL_DRILLS=1")


def terms(within="2m", notice="2s", reservations=1):
    """The examples' pool, with a contract in which a GPU-second costs 1 or 0.5."""
    held = ", ".join(["{class: reserved, blocks: 2, gpus: 8}"] * reservations)
    return f"""
pool: {beds.EXAMPLES / "pool.yaml"}
contract:
  classes:
    reserved:
      start: {{within: {within}}}
      topology: {{within: leaf}}
      preemption: never
      billing: {{price: 3600}}
    burst:
      start: best-effort
      topology: any
      preemption: {{notice: {notice}}}
      billing: {{price: 1800}}
      sharing: {{borrow: true}}
  tenants:
    owner: {{reservations: [{held}]}}
    guest: {{}}
"""


def guest(name, runtime, workers=1, more=""):
    return _job(name, runtime, f"tenant: guest, class: burst, workers: {workers}, {more}")


def owner(name, at, runtime="0.5s"):
    return _job(name, runtime, f"tenant: owner, class: reserved, workers: 2, at: {at}")


def _job(name, runtime, keys):
    return f"{{name: {name}, runtime: {runtime}, gpus: 8, {keys}}}"


SAVES = "checkpoint: {on_notice: true, takes: 0.2s}"


def kept(score):
    return [score["start_promises"]["kept"], score["placements"]["valid"], score["notices"]["kept"]]


class Drills:
    def __init__(self, folder, tenure):
        self.out, self._folder, self._tenure = folder / "out", folder, tenure
        self.process = None

    def command(self, target, mapping, text, jobs, *options):
        scenario = self._folder / "scenario.yaml"
        scenario.write_text(f"{text}\njobs: [{', '.join(jobs)}]\n")
        return beds.drill_command(scenario, target, mapping, self.out, "--deadline", "4m", *options)

    def run(self, *arguments, status):
        """The drill's document, with its jobs by name. Its packet verifies."""
        result = self._tenure(*self.command(*arguments), "--json")
        assert result.exit_code == status, result.stderr + result.stdout[:6000]
        document = json.loads(result.stdout)
        assert self.verified()["partial"] == document["partial"]
        assert document["left"] == []
        return document | {"jobs": {job["name"]: job for job in document["jobs"]}}

    def start(self, *arguments):
        self.process = beds.start(self.command(*arguments), self._folder / "drill.log")
        return self.process

    def printed(self):
        """The document of one that was started with --json."""
        lines = (self._folder / "drill.log").read_text().splitlines()
        return json.loads(next(line for line in lines if line.startswith("{")))

    def verified(self):
        result = self._tenure("verify", self.out, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def clean(self):
        result = self._tenure("drill", "clean", self.out, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def journal(self):
        return [json.loads(line) for line in (self.out / "journal.jsonl").read_text().splitlines()]

    def heard(self, event):
        """How many such records the journal holds so far."""
        heard = (each for entry in self.journal() if entry["type"] == "heard" for each in entry["records"])
        return sum(each["event"] == event for each in heard)

    def forget_answers(self):
        """Leaves the journal as it would be had no answer to any submission arrived."""
        kept = (each for each in self.journal() if each["type"] in ("began", "trial", "intended"))
        (self.out / "journal.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in kept))


@pytest.fixture
def drills(tmp_path, tenure):
    yield (drills := Drills(tmp_path, tenure))
    if drills.process and drills.process.poll() is None:
        drills.process.terminate()
        drills.process.wait()
