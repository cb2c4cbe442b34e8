"""What the commands that call a server do alike."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from tenure.cli._shared import json_option, print_json
from tenure.client.errors import ClientError
from tenure.client.settings import DEFAULT_URL, VARIABLES

if TYPE_CHECKING:
    from tenure.client import Client, wire

R = TypeVar("R", bound="wire.Request")

tenant_option = click.option("--tenant", metavar="NAME", help="Default: the token's own.")

_FILE = click.Path(path_type=Path)
_OPTIONS = (
    json_option,
    click.option("--ca", type=_FILE, metavar="FILE", help="Trust this authority. Default: $TENURE_CA."),
    click.option(
        "--token-file", type=_FILE, metavar="FILE", help="Default: $TENURE_TOKEN, or $TENURE_TOKEN_FILE."
    ),
    click.option("--url", metavar="URL", help=f"The server. Default: $TENURE_URL, or {DEFAULT_URL}."),
)


class Server(NamedTuple):
    url: str | None
    token_file: Path | None
    ca: Path | None

    def connect(self, tenant: str | None = None) -> "Client":
        from tenure.client import Client

        if self.url == "" or tenant == "":
            # Most likely an unset shell variable, which must not choose the default.
            raise click.BadParameter("it is empty", param_hint="--url" if self.url == "" else "--tenant")
        client = Client(self.url, token_file=self.token_file, ca=self.ca, tenant=tenant)
        click.get_current_context().with_resource(client)
        # Asked first, so that nothing is left to ask once a change is made.
        client.whoami()
        return client

    def about(self, job: str, tenant: str | None) -> tuple["Client", str]:
        """A job may be named TENANT/NAME, as an operator's lists name it."""
        owner, _, name = job.rpartition("/")
        if owner and tenant not in (None, owner):
            raise click.UsageError("The job's name and --tenant name different tenants.")
        return self.connect(owner or tenant), name

    def is_meant(self, source: Path | None, *, here: bool = False, asked: bool = False) -> bool:
        """For a command that also reads files. `asked`: it was given an option that only a server answers.

        A `source` that is named is always read. With none, a packet `here` and a server in the environment
        could each be meant, so neither is guessed at.
        """
        from tenure.evidence.manifest import PACKET

        asked = asked or any(each is not None for each in self)
        if source is not None and asked:
            raise click.UsageError(f"{click.format_filename(source)} is named, with options for a server.")
        if source is not None or asked:
            return asked
        variable = next((name for name in VARIABLES if os.environ.get(name)), None)
        if variable and here and Path(PACKET).exists():
            raise click.UsageError(
                f"This folder has an {PACKET}, and {variable} is set. Add `.` to read it, or --url to ask."
            )
        return variable is not None


def key_option(function: Callable[..., None]) -> Callable[..., None]:
    """For a change that must not be made twice. The command takes `key`."""

    @click.option(
        "--idempotency-key",
        "key",
        metavar="KEY",
        help="However often it is run with one key, it is done once.",
    )
    @wraps(function)
    def command(**given: Any) -> None:
        try:
            function(**given)
        except ClientError as error:
            if error.outcome_unknown:
                error.add_note(f"To make it at most once, run this again with --idempotency-key {error.key}")
            raise

    return command


def server_options(function: Callable[..., None]) -> Callable[..., None]:
    """The command takes `server` and `as_json`. Put it last, so that its options are listed last."""

    @wraps(function)
    def command(url: str | None, token_file: Path | None, ca: Path | None, **others: Any) -> None:
        function(server=Server(url, token_file, ca), **others)

    for option in _OPTIONS:
        option(command)
    return command


def request(kind: type[R], /, **fields: Any) -> R:
    """Each field is named as its option's parameter is, so that a mistake names the option."""
    from pydantic import ValidationError

    try:
        made = kind.model_validate({name: value for name, value in fields.items() if value is not None})
        made.model_dump_json()
    except ValidationError as error:
        first = error.errors()[0]
        field = next(
            name for name, each in kind.model_fields.items() if first["loc"][0] in (name, each.alias)
        )
        options = {each.name: each for each in click.get_current_context().command.params}
        cause = first["msg"].removeprefix("String ").removeprefix("Input ")
        if first["type"] == "string_pattern_mismatch":
            cause = f"{first['input'][:60]!r} {_SPELLINGS.get(field, 'holds a control character')}"
        elif first["type"] == "string_unicode":
            cause = "it is not valid UTF-8"
        raise click.BadParameter(cause, param=options.get(field)) from None
    except ValueError:
        raise click.UsageError("An argument is not valid UTF-8.") from None
    return made


_SPELLINGS = {
    "name": "is not up to 63 letters, digits, dots, dashes and underscores, from a letter or a digit",
    "env": "is not the name of a variable",
    "directory": "is not an absolute path",
    "digest": "is not 64 hex digits, as `tenure proposals ID` shows them",
    "amount": "is not an amount, such as 40 or -12.50",
}


def answer(
    client: "Client", as_json: bool, document: Any, show: Callable[[], object], *, stderr: bool = False
) -> None:
    """Prints a wire type, or a mapping of them, either way saying if the pool is not a real one."""
    from pydantic_core import to_jsonable_python

    plain = to_jsonable_python(document)
    provenance = client.whoami().provenance
    if as_json:
        print_json({"provenance": provenance, **plain})
    else:
        from tenure.report.live import say_provenance

        show()
        say_provenance(provenance, stderr=stderr)
