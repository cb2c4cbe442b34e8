"""The survey as Markdown. Names and answers stay text: none of their characters acts as markup."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Final

from tenure.report.markdown import escaped, markdown_table
from tenure.report.words import count, printable
from tenure.survey import diagram
from tenure.survey.outline import CHAPTERS, Outline, spans
from tenure.survey.records import Conflict, Finding, Layer, Source, Status
from tenure.survey.summary import Summary

_STROKES: Final = {Status.DOCUMENTED: "stroke-dasharray: 6 3", Status.STATED: "stroke-dasharray: 1 3"}


def text(words: str) -> str:
    pieces = spans(printable(" ".join(words.split())))
    return "".join(f"`{piece}`" if is_code else escaped(piece) for piece, is_code in pieces)


def joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def cite(doc: Outline, keys: Sequence[str]) -> str:
    sources, rest = doc.cited(keys)
    return ", ".join(_link(each.id, each) for each in sources) + rest


def sides(doc: Outline, conflict: Conflict) -> str:
    return "\n".join(f"- {text(side.says)} ({cite(doc, side.sources)})" for side in conflict.sides)


def render(summary: Summary) -> str:
    doc = Outline(summary)
    return joined([*_head(doc), *_chapters(doc), *_open(doc), *_sources(doc)])


def _link(words: str, source: Source) -> str:
    url = (source.url or "").replace("(", "%28").replace(")", "%29")
    return f"[{text(words)}]({url})" if url else text(words)


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return markdown_table(columns, ["---"] * len(columns), *rows)


def _head(doc: Outline) -> Iterator[str]:
    yield f"# {text(doc.title)}"
    yield f"**{'Final' if doc.summary.done else 'Draft'}.** {text(doc.standing)}"
    yield text(doc.basis)
    yield text(doc.survey.about)
    if doc.troubles:
        yield (
            f"{count(len(doc.troubles), 'source')} could not be read in full: "
            f"{cite(doc, [each.id for each in doc.troubles])}."
        )
    yield "\n".join(
        f"- *{status}*: {meaning} ({count(number, 'finding')})" for status, number, meaning in doc.key
    )
    yield "## GPU management features"
    yield _bullets(doc, doc.features)


def _bullets(doc: Outline, findings: Sequence[Finding]) -> str:
    marks = (each.status + ", sources disagree" * doc.disputed(each) for each in findings)
    lines = (
        f"- {text(each.feature or each.text)} (*{mark}*)" for each, mark in zip(findings, marks, strict=True)
    )
    return "\n".join(lines) or "Nothing is recorded yet."


def _chapters(doc: Outline) -> Iterator[str]:
    for key, (title, topics) in CHAPTERS.items():
        yield f"## {title}"
        if key == "architecture":
            yield "\n".join(_mermaid(doc.summary.findings))
            yield diagram.CAPTION
        elif key == "allocation":
            for verb, findings in doc.in_short.items():
                yield from (f"**{verb}**", _bullets(doc, findings))
        for topic in topics:
            yield f"### {doc.topic(topic)}"
            for entry in doc.entries(topic):
                yield f"#### {text(entry.title)}" + (f" ({entry.state})" if entry.state else "")
                for finding in entry.findings:
                    yield from _finding(doc, finding)
                for conflict in entry.conflicts:
                    yield f"> Sources disagree: {text(conflict.about)}. {text(doc.ruling(conflict))}"


def _finding(doc: Outline, finding: Finding) -> Iterator[str]:
    trail = filter(
        None,
        (f"*{text(doc.label(finding))}*", cite(doc, finding.sources), str(finding.date), f"`{finding.id}`"),
    )
    yield f"{text(finding.text)}  \n{' · '.join(trail)}"
    if finding.table:
        rows, rest = doc.rows(finding.table)
        yield _table(list(map(text, finding.table.columns)), (list(map(text, row)) for row in rows))
        yield rest


def _mermaid(findings: Sequence[Finding]) -> Iterator[str]:
    yield from ("```mermaid", "flowchart TB")
    for layer, boxes in diagram.boxes_by_layer(findings).items():
        yield f'  subgraph {layer}["{diagram.TITLES[layer]}"]'
        yield f"    direction {'TB' if layer is Layer.MONITORING else 'LR'}"
        for index, box in enumerate(boxes):
            name = re.sub(r"[^\w ,.:/()'+=-]", lambda found: f"#{ord(found[0])};", box.name)
            yield f'    {layer}{index}["{name}"]' + f":::{box.finding.status}" * (
                box.finding.status in _STROKES
            )
        if not boxes:
            yield f'    {layer}0["{diagram.EMPTY}"]:::empty'
        # Unseen links keep a band's boxes in rows.
        yield from (f"    {layer}{index - 1} ~~~ {layer}{index}" for index in range(len(boxes)) if index % 3)
        yield "  end"
    yield from (f"  {upper} --> {lower}" for upper, lower in pairwise(diagram.STACK))
    yield f"  {Layer.SOFTWARE} -.-> {Layer.MONITORING}"
    yield from (f"  classDef {status} {stroke}" for status, stroke in _STROKES.items())
    yield from ("  classDef empty fill:none,stroke:none", "```")


def _open(doc: Outline) -> Iterator[str]:
    summary = doc.summary
    yield "## Open questions"
    for title, questions in (("Still to ask", summary.open), ("Marked as not known", summary.not_known)):
        if questions:
            yield f"### {title}"
            yield "\n".join(
                f"{n}. **{text(each.title)}.** {text(each.ask)} `{each.id}`"
                for n, each in enumerate(questions, 1)
            )
    if not summary.open and not summary.not_known:
        yield "Every question has an answer."
    if summary.conflicts:
        yield "### Where sources disagree"
    for conflict in summary.conflicts:
        yield from (
            f"**{text(conflict.about)}** `{conflict.id}`",
            sides(doc, conflict),
            text(doc.ruling(conflict)),
        )


def _sources(doc: Outline) -> Iterator[str]:
    summary = doc.summary
    yield "## Sources"
    noted = any(map(doc.state_of, summary.sources))
    rows = [
        [each.id, _link(each.name, each), str(each.date), text(doc.state_of(each))]
        for each in summary.sources
    ]
    yield _table(["Id", "Source", "Date", "Notes"][: 3 + noted], (row[: 3 + noted] for row in rows))
    yield doc.DATES
    yield "### Review"
    yield "\n".join(
        f"- [{'x' if check.met else ' '}] {check.needs}: {text(check.detail)}" for check in summary.checks
    )
    yield f"Version {summary.version} of this summary, collected on {doc.survey.collected}."
