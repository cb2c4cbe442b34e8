import json

import pytest

from tests.audit.histories import HEADER


@pytest.fixture
def files(tmp_path):
    """Writes a history and the files of any options, and gives the arguments that name them."""

    def write(rows, header=HEADER, **options):
        (tmp_path / "sacct.psv").write_text("\n".join([header, *rows, ""]))
        arguments = [tmp_path / "sacct.psv"]
        for option, text in options.items():
            (tmp_path / option).write_text(text if isinstance(text, str) else "\n".join([*text, ""]))
            arguments += [f"--{option}", tmp_path / option]
        return arguments

    return write


@pytest.fixture
def audit(tenure, files):
    def run(rows, *flags, **options):
        result = tenure("audit", "slurm", *files(rows, **options), *flags, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run
