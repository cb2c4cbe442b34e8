"""The `tenure` command. Each subcommand is one module, imported only when it is asked for."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Final

import click

from tenure.client.errors import ClientError
from tenure.model.errors import InputError

STEPS: Final = {
    "See what you have": ("survey", "audit"),
    "Write the terms": ("init", "import", "check", "terms", "schema"),
    "Try them": ("rehearse", "quote", "why", "drill", "compare", "emulate"),
    "Enforce them": ("serve", "submit", "jobs", "logs", "cancel", "accept", "reserve"),
    "Work with models": ("proposals", "approve", "mcp"),
    "Prove them": ("invoice", "export", "verify", "key"),
    "Run the server": (
        "agent",
        "status",
        "token",
        "apply",
        "cordon",
        "attest",
        "qualify",
        "effects",
        "resolve",
        "backup",
        "restore",
        "kubernetes",
    ),
}


def _module(command: str) -> str:
    return f"{__name__}.{'import_' if command == 'import' else command}"


def _report(error: ClientError) -> None:
    from tenure.report.words import printable

    click.echo(printable("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())])), err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in STEPS.values() for name in names if find_spec(_module(name))]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(_module(cmd_name)).command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for step, names in STEPS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            if rows := [(name, each.get_short_help_str(90)) for name, each in commands.items() if each]:
                with formatter.section(step):
                    formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(error, err=True)
        except ClientError as error:
            _report(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"{error.filename}: {error.strerror}" if error.filename else error, err=True)
        raise click.exceptions.Exit(2)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="tenure")
def main() -> None:
    """GPU allocation under contract.

    Exit status: 0 done; 1 what was checked does not hold; 2 bad input or usage, or a call to the server
    failed.
    """
