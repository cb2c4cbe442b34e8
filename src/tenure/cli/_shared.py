"""What every command does alike."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead.")


def print_json(document: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(document))


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the amount of work just done. It draws only at a terminal."""
    hidden = not sys.stderr.isatty() or total < 2000
    steps = max(1, total // 200)
    with click.progressbar(
        length=total, label=label, file=sys.stderr, hidden=hidden, update_min_steps=steps
    ) as bar:
        yield bar.update
