"""The manual, taken apart: its pages, their blocks, and the commands in a block."""

import re
import shlex
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]

_SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)")


class Block(NamedTuple):
    language: str
    text: str


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


@cache
def tokens(page):
    """Every token, with those inside a paragraph or a cell."""
    outer = MarkdownIt().enable("table").parse(page.read_text())
    return [each for token in outer for each in (token, *(token.children or ()))]


def blocks(page, *languages):
    found = [Block(each.info, each.content) for each in tokens(page) if each.type == "fence"]
    return [each for each in found if each.language in languages or not languages]


def inline_code(page):
    return [each.content for each in tokens(page) if each.type == "code_inline"]


def lines(script):
    """One for each thing that a reader would type, without its comment."""
    joined = re.sub(r"\s*\\\n\s*", " ", script).splitlines()
    return [line for each in joined if (line := re.sub(r"(^|\s)#(\s.*|$)", "", each).strip())]


def examples(page):
    """In order: each line of shell, and each block of Python whole."""
    return [
        Block(block.language, text)
        for block in blocks(page, "sh", "python")
        for text in (lines(block.text) if block.language == "sh" else [block.text])
    ]


def commands(line):
    """The words of each command in a line of shell, without its variables and redirections."""
    found = [words for inner in _SUBSTITUTION.findall(line) for words in commands(inner)]
    lexer = shlex.shlex(_SUBSTITUTION.sub("VALUE", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters, current = True, "", []
    for word in (*lexer, ";"):
        if word in ("|", "||", "&", "&&", ";", "(", ")"):
            found.append(list(takewhile(lambda each: each not in ("<", ">", ">>", ">&"), current)))
            current = []
        elif current or not re.match(r"\w+=", word):
            current.append(word)
    return [words for words in found if words]
