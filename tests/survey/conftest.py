import json
from itertools import count

import pytest


class Collected(dict):
    """What `collect --json` printed."""

    @property
    def counts(self):
        return self["gpus"]["cards"], self["gpus"]["advertised"]

    @property
    def statuses(self):
        return {each["id"]: each["status"] for each in self["findings"]}

    @property
    def troubles(self):
        return [each["note"] for each in self["sources"] if each["outcome"] != "read"]

    def finding(self, key):
        return next(each for each in self["findings"] if each["id"] == key)

    def rows(self, key):
        return [[cell.replace("`", "") for cell in row] for row in self.finding(key)["table"]["rows"]]


@pytest.fixture
def collect(tenure, tmp_path):
    """Runs `collect` into a new folder, which is the result's `folder`."""
    numbers = count()

    def run(*arguments, out=None):
        out = out or tmp_path / f"survey-{next(numbers)}"
        result = tenure("survey", "collect", *arguments, "--out", out, "--json")
        assert result.exit_code == 0, result.output
        found = Collected(json.loads(result.stdout))
        found.folder = out
        return found

    return run


@pytest.fixture
def survey(collect, tmp_path):
    """Collects from texts, saved under names that say nothing of them."""
    numbers = count()

    def run(*texts, flags=(), out=None):
        paths = [tmp_path / f"dump{next(numbers)}" for _ in texts]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return collect(*paths, *flags, out=out)

    return run
