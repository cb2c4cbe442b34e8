"""Clean environments outside the checkout, and the `tenure` that is installed in each."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.conftest import ROOT

UV = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
PYTHON = os.environ.get("TENURE_TEST_PYTHON", sys.executable)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    if not UV:
        pytest.skip("needs uv")
    return run(UV, *arguments)


class Environment:
    def __init__(self, folder, python=PYTHON, *, with_pip=False):
        self.bin, self.home = folder / "venv/bin", folder / "home"
        self.home.mkdir()
        uv("venv", self.bin.parent, "--python", python, *["--seed"] * with_pip)
        # Nothing of the checkout, and no scheduler or cluster of this machine, is in reach.
        self.variables = {"PATH": str(self.bin), "HOME": str(self.home), "LANG": "C.UTF-8"}

    def install(self, *arguments, locked=True):
        lock = ["--constraint", ROOT / "requirements.lock"] * locked
        uv("pip", "install", "--python", self.bin / "python", *lock, *arguments)

    def tenure(self, *arguments, status=0, **variables):
        done = subprocess.run(
            [self.bin / "tenure", *arguments],
            cwd=self.home,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), (arguments, done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.tenure(*arguments, "--json", **options).stdout)

    @contextmanager
    def listening(self, *arguments):
        """Yields what a command that serves says once it is up."""
        command = [self.bin / "tenure", *arguments, "--listen", "127.0.0.1:0", "--json"]
        variables, log = (
            self.variables | {"PATH": f"{self.bin}:{os.defpath}"},
            self.home / f"{arguments[0]}.log",
        )
        with (
            log.open("a") as errors,
            subprocess.Popen(
                command, cwd=self.home, env=variables, stdout=subprocess.PIPE, stderr=errors
            ) as process,
        ):
            try:
                line = process.stdout.readline()
                assert line, log.read_text()
                yield json.loads(line)
            finally:
                process.terminate()
        assert "Traceback" not in log.read_text()
