"""Answers that were worked out elsewhere."""

import os
import subprocess
import sys

import pytest

from tenure import load, rehearse


@pytest.mark.parametrize("kind", ["contract", "fabric"])
def test_the_worked_cases(real_data, kind):
    cases = real_data.parent / "cases"
    if not (cases / kind).is_dir():
        pytest.skip("no worked cases beside the real data")
    command = [sys.executable, cases / "run", cases / kind]
    environment = os.environ | {"TENURE": f"'{sys.executable}' -m tenure"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("order", "table"), [("fifo", (64_702, 52_933, 15_336)), ("sjf", (21_095, 9_325, 8_353))]
)
def test_venus_under_static_gives_table_3_of_the_helios_paper(tenure, real_data, tmp_path, order, table):
    tenure("import", "helios", real_data / "traces" / "helios-venus-2020-09", "--out", tmp_path)
    score = rehearse(load(tmp_path), "static", order=order, keep_jobs=False).scorecard
    assert (score.mean_completion // 1000, score.mean_wait // 1000, score.waited) == table
