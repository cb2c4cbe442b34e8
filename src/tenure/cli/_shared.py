"""What every command does alike."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead.")


class Parsed(click.ParamType[Any]):
    """An option that is spelt as in a scenario file. Its parser is imported only when it is used."""

    def __init__(self, name: str, module: str, parser: str) -> None:
        self.name, self._module, self._parser = name, f"tenure.formats.{module}", parser

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not isinstance(value, str):
            return value
        parse = getattr(import_module(self._module), self._parser)
        return self.read(lambda: parse(value), param.opts[0] if param else self.name)

    @staticmethod
    def read(parse: Callable[[], Any], option: str) -> Any:
        from tenure.formats.spelling import SpellingError

        try:
            return parse()
        except SpellingError as error:
            raise click.BadParameter(
                ". ".join(filter(None, (error.cause, error.remedy))), param_hint=option
            ) from None


DURATION = Parsed("duration", "times", "parse_duration")


def print_json(document: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(document), nl=False)
    click.echo(b"")


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the amount of work just done. It draws only at a terminal."""
    hidden = not sys.stderr.isatty() or total < 2000
    steps = max(1, total // 200)
    with click.progressbar(
        length=total, label=label, file=sys.stderr, hidden=hidden, update_min_steps=steps
    ) as bar:
        yield bar.update


def host_and_port(ctx: click.Context, param: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 65536 and host):
        raise click.BadParameter("give HOST:PORT, such as 127.0.0.1:8642 or [::1]:8642")
    return host.strip("[]"), int(port)


def read_login(file: Path) -> tuple[str, str]:
    from tenure.formats.text import read_text
    from tenure.model.errors import InputError, Problem

    user, _, password = read_text(file).strip().partition(":")
    if not user or not password or not (user + password).isprintable():
        raise InputError(Problem("does not hold a login", "Write USER:PASSWORD, on one line.", str(file)))
    return user, password
