"""Each page's shell and Python is run in order, unless it is excused. The tutorial has a test of its own."""

import ast
import re
import sys

import pytest

from tests.docs.addresses import reaches_out
from tests.docs.excuses import EXCUSES, is_excused
from tests.docs.pages import PAGES, TUTORIAL, blocks, each_of, examples

NOT_CODE = {"", "text", "json", "yaml", "csv", "cedar"}


def to_run(page):
    return [each for each in examples(page) if not is_excused(each.text)]


@pytest.mark.skipif(sys.platform != "linux", reason="the server needs Linux")
@each_of([page for page in PAGES if page != TUTORIAL and to_run(page)])
def test_a_page_can_be_followed(page, reader):
    for language, text in to_run(page):
        {"sh": reader.sh, "python": reader.python}[language](text)


def test_no_excuse_is_stale():
    shown = [each.text for page in PAGES for each in examples(page)]
    assert [pattern for pattern in EXCUSES if not any(re.search(pattern, each) for each in shown)] == []


def test_python_that_is_not_run_imports_names_that_exist():
    for page in PAGES:
        for block in blocks(page, "python"):
            imports = [each for each in ast.parse(block.text).body if isinstance(each, ast.ImportFrom)]
            exec(compile(ast.Module(imports, []), page.name, "exec"), {})


def test_no_block_hides_commands_under_another_language():
    others = [
        (page.name, each) for page in PAGES for each in blocks(page) if each.language not in ("sh", "python")
    ]
    assert [(page, each.language) for page, each in others if each.language not in NOT_CODE] == []
    assert [(page, each) for page, each in others if re.search(r"(?m)^(\$|tenure|make) ", each.text)] == []


@pytest.mark.parametrize(
    "line",
    [
        "tenure jobs --url http://127.0.0.1:2",
        "curl 127.0.0.1:2",
        "tenure survey role | kubectl apply -f -",
        "tenure survey collect --kubeconfig config",
        "tenure drill terms.yaml --target slurm",
        "tenure serve --demo --listen 0.0.0.0:0",
        'echo "$(sinfo)"',
    ],
)
def test_a_line_that_would_reach_out_is_seen_before_it_runs(line):
    assert reaches_out(line, started=["http://127.0.0.1:1"])
