import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

from tests.docs.pages import PAGES, README, ROOT, each_of, tokens


def links(page):
    """The file and the anchor of each link or image that stays in the repository."""
    shown = [
        each.attrs.get("href") or each.attrs["src"]
        for each in tokens(page)
        if each.type in ("link_open", "image")
    ]
    return [
        ((page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment))
        for url in map(urlsplit, shown)
        if not url.scheme
    ]


def anchors(page):
    """As GitHub makes them."""
    seen = Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            words = "".join(each.content for each in heading.children)
            name = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def resolves(file, anchor):
    return file.is_relative_to(ROOT) and file.exists() and (not anchor or anchor in anchors(file))


@each_of([*PAGES, *sorted(ROOT.glob("examples/**/README.md"))])
def test_links_anchors_and_images_resolve(page):
    assert [f"{file}#{anchor}" for file, anchor in links(page) if not resolves(file, anchor)] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {README} - {file for file, _ in links(README)} == set()


def test_every_image_is_shown():
    shown = {file for page in PAGES for file, _ in links(page)}
    assert set((ROOT / "docs" / "images").iterdir()) - shown == set()


def test_pages_that_the_program_names_exist():
    sources = [*ROOT.glob("src/**/*.py"), *ROOT.glob("examples/**/*.yaml"), *ROOT.glob("charts/**/*.*")]
    named = {
        match
        for file in sources
        for match in re.findall(r"(?<![\w/])(docs/[\w-]+\.md)#?([\w-]*)", file.read_text())
    }
    assert named
    assert [each for each in named if not resolves(ROOT / each[0], each[1])] == []
