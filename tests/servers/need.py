"""Finding the real programs that tests run against."""

import os
import shutil
from pathlib import Path

import pytest

INSTALLED = Path(__file__).parents[2] / ".servers" / "bin"


def need(program):
    """The program's path. Without it the test skips, or fails where TENURE_REQUIRE_SERVERS=1."""
    if path := shutil.which(
        program, path=os.pathsep.join([str(INSTALLED), *os.get_exec_path(), "/usr/sbin"])
    ):
        return Path(path)
    reason = f"{program} is not installed: run scripts/install-test-servers"
    if os.environ.get("TENURE_REQUIRE_SERVERS") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
