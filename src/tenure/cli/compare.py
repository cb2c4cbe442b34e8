from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Final

import click

from tenure.cli._packets import PATH, exit_unless_verified, keys_option, read_keys, verify_with_bar
from tenure.cli._shared import json_option, print_json

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    from tenure.accounting.compared_side import Side
    from tenure.evidence.packet import Packet
    from tenure.evidence.verify import Verified
    from tenure.report.comparison import View

MOST_PACKETS: Final = 16

_FORMATS: Final = ("text", "markdown", "html", "json")
_BY_SUFFIX: Final = {".md": "markdown", ".html": "html", ".htm": "html", ".json": "json"}


@click.command()
@click.argument("arguments", metavar="[NAME=]PACKET...", nargs=-1, required=True, type=click.Path())
@click.option("--costs", type=PATH, metavar="FILE", help="What each costs beyond its packet, as ranges.")
@keys_option
@click.option("--format", "form", type=click.Choice(_FORMATS), help="Default: by --out's ending, else text.")
@click.option("--out", type=PATH, metavar="FILE", help="Also write it to a .html, .md or .json file.")
@json_option
def command(
    arguments: tuple[str, ...],
    costs: Path | None,
    key_files: tuple[Path, ...],
    form: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Verify packets, then set them side by side.

    Each PACKET is an evidence.zip or its folder, and takes the name of that folder or file. Exits 1 if one
    does not verify. Give each signer's --key to learn who signed which.

    \b
    For a buyer who pays the bill and nothing else, the --costs file is:
      all: {hardware: billed, fabric: 0, licences: 0, power: 0, staff: 0,
            moves: 0, lost_work: 0, quarantine: 0, unreported: 0}

    \b
    Examples:
      tenure compare out/spot out/reserved
      tenure compare north.zip south.zip --key north.pub --key south.pub
      tenure compare pooled=a.zip fixed=b.zip --costs costs.yaml --out comparison.html
    """
    from contextlib import ExitStack

    from tenure.accounting.comparison import compare
    from tenure.evidence.verify import open_to_verify
    from tenure.formats.costs import load_costs
    from tenure.report.comparison import View

    paths = _named(arguments)
    form = _chosen(form, out, as_json=as_json)
    keys = read_keys(key_files)
    with exit_unless_verified(as_json or (form == "json" and not out)), ExitStack() as stack:
        packets = {name: stack.enter_context(open_to_verify(path)) for name, path in paths.items()}
        currencies = {name: packet.contract.currency for name, packet in packets.items()}
        stated = load_costs(costs, currencies) if costs else None
        sides, verified = zip(*(_read(name, packet, keys) for name, packet in packets.items()), strict=True)
    view = View(compare(sides, stated), dict(zip(packets, verified, strict=True)), keys)
    _show(view, form, out, as_json=as_json)


def _named(arguments: tuple[str, ...]) -> dict[str, Path]:
    from tenure.evidence.manifest import PACKET
    from tenure.formats.spelling import SpellingError, quoted
    from tenure.formats.values import parse_name

    if not 2 <= len(arguments) <= MOST_PACKETS:
        raise click.UsageError(f"Give from 2 to {MOST_PACKETS} packets.")
    named = []
    for argument in arguments:
        name, equals, given = argument.partition("=")
        if not equals or "/" in name or Path(argument).exists():
            given, whole = argument, Path(argument).resolve()
            name = whole.name if whole.is_dir() else whole.parent.name if whole.name == PACKET else whole.stem
        try:
            named.append((parse_name(name), Path(given)))
        except SpellingError as error:
            raise click.UsageError(f"{quoted(argument)}: {error.cause}. Name it, as in a=PACKET.") from None
    for name, times in Counter(name for name, _ in named).items():
        if times > 1:
            raise click.UsageError(
                f"Two packets are named {quoted(name)}. Name them, as in a=PACKET b=PACKET."
            )
    return dict(named)


def _chosen(form: str | None, out: Path | None, *, as_json: bool) -> str:
    if out:
        form = form or _BY_SUFFIX.get(out.suffix.lower(), "text")
        if form == "text":
            raise click.UsageError(
                "--out needs --format markdown, html or json, or a name with such an ending."
            )
    elif as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} ask for different things.")
    return form or ("json" if as_json else "text")


def _read(name: str, packet: "Packet", keys: "dict[str, Ed25519PublicKey]") -> "tuple[Side, Verified]":
    from tenure.accounting.compared_side import SideBuilder

    builder = SideBuilder()
    verified = verify_with_bar(packet, keys, f"Verifying {name}", builder.event, on_job=builder.job)
    return builder.side(name, verified.statement, verified.contract, verified.manifest.tenant), verified


def _show(view: "View", form: str, out: Path | None, *, as_json: bool) -> None:
    import msgspec

    from tenure.formats.output import write_file
    from tenure.report.comparison import comparison_html, comparison_markdown, print_comparison
    from tenure.report.comparison_json import comparison_document

    if form == "text":
        print_comparison(view)
        return
    if form == "json":
        content = msgspec.json.encode(comparison_document(view)) + b"\n"
    else:
        content = (comparison_html(view) if form == "html" else comparison_markdown(view)).encode()
    if not out:
        click.echo(content, nl=False)
        return
    write_file(out, content)
    if as_json:
        print_json(comparison_document(view))
    else:
        print_comparison(view)
        click.echo(f"\nWrote {click.format_filename(out)}", err=True)
