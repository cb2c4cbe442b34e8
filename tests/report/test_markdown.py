import pytest
from markdown_it import MarkdownIt

from tenure.report.markdown import escaped, markdown_table


@pytest.mark.parametrize("words", ["# a", "12. a", "- a", "*a* _b_ `c`", "[a](b)", "a\\|b", "a_b", "~~a~~"])
def test_words_come_out_as_they_went_in(words):
    render = MarkdownIt().enable(["table", "strikethrough"]).render
    assert render(escaped(words)) == f"<p>{words}</p>\n"
    assert f"<th>{words}</th>" in render(markdown_table([escaped(words)], ["---"]))


def test_github_is_given_nothing_to_link():
    assert escaped("@a #1 www.b.c https://d") == r"\@a \#1 www\.b.c https\://d"
