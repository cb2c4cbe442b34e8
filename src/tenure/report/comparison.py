"""A comparison at the terminal, as Markdown and as a page."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Final

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from msgspec import Struct
from rich.console import Console
from rich.text import Text

from tenure.accounting.comparison import Comparison
from tenure.evidence.keys import fingerprint
from tenure.evidence.verify import Verified
from tenure.report import words
from tenure.report.comparison_tables import Cell, Row, Section, priced_span, sections
from tenure.report.comparison_words import PairVerdict, Sentences
from tenure.report.console import console, figures, heading, styled, table, verdict
from tenure.report.markdown import escaped, markdown_table
from tenure.report.marks import MARKS, Tone
from tenure.report.page import render
from tenure.report.terminal import provenance
from tenure.report.verification import unsupported_lines

_PAIRS: Final = "Accepted results, and which is cheaper"
_RULE: Final = (
    "One is cheaper only if it accepted all that the other did, and their whole costs do not overlap."
)


class _Bar(Struct, frozen=True):
    name: str
    provenance: str
    label: str
    low: str
    high: str
    """Per cent of the chart's width."""
    unbounded: bool


class View:
    """What every medium shows. `packets` are by the names of the sides, and `keys` by their files."""

    def __init__(
        self, comparison: Comparison, packets: Mapping[str, Verified], keys: Mapping[str, Ed25519PublicKey]
    ) -> None:
        said = Sentences(comparison)
        self.comparison = comparison
        self.packets = packets
        self.sides = comparison.sides
        self.headline = said.headline()
        self.summary = " ".join(said.summary())
        self.cautions = [*_unused(keys, packets), *said.cautions()]
        self.provenances = list(dict.fromkeys(side.provenance for side in self.sides))
        self.pairs = said.pairs()
        self.sections = [*sections(comparison), _evidence([packets[side.name] for side in self.sides])]


def _unused(keys: Mapping[str, Ed25519PublicKey], packets: Mapping[str, Verified]) -> Iterator[str]:
    """Any key given passes any packet, so one provider could have signed another's."""
    signers = [each.manifest.signer for each in packets.values()]
    if spare := [file for file, key in keys.items() if key not in signers]:
        yield f"No packet was signed by the key in {words.some(spare)}. See who signed each, under Evidence."


def _evidence(packets: list[Verified]) -> Section:
    def holds(packet: Verified) -> Cell:
        tenant = packet.manifest.tenant
        on_trust = "lending credit on trust" if unsupported_lines(packet.statement, tenant) else ""
        return Cell("the whole pool" if tenant is None else f"tenant {tenant}", on_trust)

    def signer(packet: Verified) -> Cell:
        tone = Tone.GOOD if packet.key_file else Tone.UNKNOWN
        return Cell(packet.key_file or "not established", fingerprint(packet.manifest.signer)[:16], tone)

    rows = (
        Row("Scheduler", tuple(Cell(each.manifest.scheduler) for each in packets)),
        Row("Holds", tuple(map(holds, packets))),
        Row("Merkle root", tuple(Cell(each.manifest.root[:16]) for each in packets)),
        Row("Signer", tuple(map(signer, packets))),
    )
    note = "Each packet verifies. None can show that its record is true and complete."
    if not all(each.key_file for each in packets):
        note += " Anybody can make a key: give each signer's with --key."
    return Section("Evidence", note, rows)


def print_comparison(view: View) -> None:
    out = console()
    out.print(styled(view.headline, "bold"))
    out.print(view.summary)
    for kind in view.provenances:
        out.print(provenance(kind))
    for caution in view.cautions:
        out.print(styled(caution, "yellow"))
    for section in view.sections:
        columns = (figures(f"{side.name}\n{side.provenance}") for side in view.sides)
        rows = [(_label(row), *map(_terminal_cell, row.cells)) for row in section.rows]
        out.print(heading(section.title))
        out.print(styled(section.note, "dim"))
        out.print(table("", *columns, rows=rows))
    out.print(heading(_PAIRS))
    out.print(styled(_RULE, "dim"))
    for pair in view.pairs:
        _print_pair(out, pair)


def _label(row: Row) -> Text:
    if row.emphasis == "terms":
        return styled(f"  {row.label}", "dim")
    return styled(row.label, "bold" if row.emphasis else "")


def _terminal_cell(cell: Cell) -> Text:
    figure = verdict(cell.tone, cell.text) if cell.tone else styled(cell.text)
    return Text.assemble(figure, "\n", styled(cell.aside, "dim")) if cell.aside else figure


def _print_pair(out: Console, pair: PairVerdict) -> None:
    out.print(Text.assemble("\n", styled(f"{pair.title}: ", "bold"), verdict(pair.tone, pair.verdict)))
    rows = [(f"  {who}", f"{len(jobs):,}", words.some(jobs)) for who, jobs in pair.sets]
    out.print(table("", figures(), "", rows=rows))
    for remedy in pair.to_settle:
        out.print(f"  To settle it: {remedy}")


def comparison_markdown(view: View) -> str:
    return "\n\n".join(_markdown_blocks(view)) + "\n"


def _markdown_blocks(view: View) -> Iterator[str]:
    yield f"# {escaped(view.headline)}"
    yield escaped(view.summary)
    yield from (f"**{kind.capitalize()}.** {words.PROVENANCE[kind]}" for kind in view.provenances)
    yield from (f"> {escaped(caution)}" for caution in view.cautions)
    header = ["", *(f"{escaped(side.name)} ({side.provenance})" for side in view.sides)]
    for section in view.sections:
        yield f"## {section.title}"
        yield escaped(section.note)
        rows = ([_markdown_label(row), *map(_markdown_cell, row.cells)] for row in section.rows)
        yield markdown_table(header, ["---", *("--:" for _ in view.sides)], *rows)
    yield f"## {_PAIRS}"
    yield _RULE
    for pair in view.pairs:
        yield f"### {escaped(pair.title)}"
        yield f"{MARKS[pair.tone]} {escaped(pair.verdict)}"
        rows = ([escaped(who), f"{len(jobs):,}", escaped(words.some(jobs))] for who, jobs in pair.sets)
        yield markdown_table(["Accepted by", "Jobs", ""], ["---", "--:", "---"], *rows)
        if pair.to_settle:
            yield "To settle it:\n\n" + "\n".join(f"- {escaped(remedy)}" for remedy in pair.to_settle)


def _markdown_label(row: Row) -> str:
    return f"*{row.label}*" if row.emphasis == "terms" else f"**{row.label}**" if row.emphasis else row.label


def _markdown_cell(cell: Cell) -> str:
    mark = f"{MARKS[cell.tone]} " if cell.tone else ""
    return mark + escaped(f"{cell.text} ({cell.aside})" if cell.aside else cell.text)


def comparison_html(view: View) -> str:
    bars = list(_bars(view.comparison))
    return render(
        "comparison.html", styles=["comparison.css"], view=view, bars=bars, pairs=_PAIRS, rule=_RULE
    )


def _bars(comparison: Comparison) -> Iterator[_Bar]:
    """Whole costs on one scale from zero."""
    costs = comparison.costs
    if not comparison.costs_stated or len({side.currency for side in comparison.sides}) > 1:
        return
    widest = max(cost.low * Fraction(5, 4) if cost.high is None else cost.high for cost in costs.values())
    scale = 100 / widest if widest > 0 else Fraction()
    for side in comparison.sides:
        low, high = costs[side.name].low, costs[side.name].high
        yield _Bar(
            name=side.name,
            provenance=side.provenance,
            label=priced_span(costs[side.name], side.currency),
            low=words.number(max(Fraction(), low * scale), 2),
            high="100" if high is None else words.number(max(Fraction(), high * scale), 2),
            unbounded=high is None,
        )
