import json
import re
import sys

import pytest

from tenure.report.page import render

HOSTILE = '</script><img src=x onerror="alert(1)">{{ 7 * 7 }}'


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """A page of another package, as the survey makes one."""
    root = tmp_path_factory.mktemp("pages")
    (root / "guest" / "templates").mkdir(parents=True)
    (root / "guest" / "__init__.py").touch()
    (root / "guest" / "templates" / "guest.html").write_text(
        '{% extends "base.html" %}{% import "parts.html" as parts %}'
        "{% block title %}{{ name }}{% endblock %}"
        '{% block main %}{{ parts.verdict("bad", name) }}{{ parts.provenance("simulated") }}{% endblock %}'
        '{% block data %}<script type="application/json">{{ name|data_block }}</script>{% endblock %}'
    )
    sys.path.append(str(root))
    yield render("guest.html", package="guest", name=HOSTILE)
    sys.path.remove(str(root))


def test_a_name_is_neither_markup_nor_template(page):
    assert "<img" not in page
    assert page.count("{{ 7 * 7 }}") == 3


def test_data_comes_back_as_it_went_in(page):
    assert json.loads(re.search(r'application/json">(.*?)</script>', page)[1]) == HOSTILE


def test_a_page_without_scripts_may_run_none(page):
    assert "default-src 'none'" in page
    assert "script-src" not in page
