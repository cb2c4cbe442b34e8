"""The `tenure` command. Each subcommand is one module, imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Final

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Help and completion list the commands from here, so that neither imports one.
STEPS: Final = {
    "See what you have": {
        "survey": "Write down how an estate manages its GPUs today",
        "audit": "Score and bill the history of a scheduler that you already run",
    },
    "Write the terms": {
        "init": "Write a commented starter scenario",
        "import": "Make a scenario from a trace, a table or another scheduler",
        "check": "Check that a contract can be kept on its pool",
        "terms": "Print the table that a tenant signs",
        "schema": "Print a scenario's JSON Schema, for editors",
    },
    "Try them": {
        "rehearse": "Simulate a scenario: who gets GPUs, what holds, who pays what",
        "quote": "Quote a job or a new reservation",
        "why": "Tell why a job waited, moved or was refused",
        "drill": "Run a scenario as real jobs, and see which promises are kept",
        "compare": "Verify packets, then set them side by side",
        "emulate": "Run a stand-in for a composable fabric",
    },
    "Enforce them": {
        "serve": "Govern a machine or a cluster, and serve the API and console",
        "submit": "Submit a job",
        "jobs": "List jobs, or show one",
        "logs": "Print what a job wrote",
        "cancel": "Cancel a job that waits or runs",
        "accept": "Accept or reject a finished job's result",
        "reserve": "List reservations, or book one",
    },
    "Work with AI models": {
        "proposals": "List what models have proposed, or show one",
        "approve": "Approve or reject a model's proposal",
        "mcp": "Give a model tools to read, quote, explain and propose",
    },
    "Prove them": {
        "invoice": "Print a tenant's invoice, or write it as HTML, CSV or FOCUS",
        "export": "Make one tenant's packet, or fetch a server's",
        "verify": "Check a packet's signature, and work out its bills again",
        "key": "Print the public key that checks your packets",
    },
    "Run the server": {
        "status": "Show promises at risk, prerequisites and hosts",
        "token": "Create, list and revoke tokens, and set a model's rails",
        "apply": "Change a running server's pool or contract",
        "cordon": "Close a host to new work",
        "uncordon": "Open a cordoned host again",
        "attest": "Say that a prerequisite holds, or that it has failed",
        "backup": "Copy the ledger to one file, even while the server runs",
        "restore": "Fill an empty ledger from a backup",
        "ungate": "Hand a cluster's GPU pods back to its own scheduler",
    },
    "Run hosts and fabrics": {
        "agent": "Report this host's GPUs, and enforce their leases",
        "qualify": "Test that a GPU can move between two hosts",
        "effects": "Show what is unknown on a fabric, and how to settle it",
        "resolve": "Settle an unknown effect by hand",
    },
    "Set up your shell": {
        "completion": "Make Tab complete commands and paths, in bash, zsh or fish",
    },
}
_SUMMARIES: Final = {name: summary for commands in STEPS.values() for name, summary in commands.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARIES:
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"{__name__}.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _SUMMARIES and not ctx.resilient_parsing:
            from difflib import get_close_matches

            nearest = get_close_matches(args[0].lower(), [*_SUMMARIES, "--help", "--version"], n=2)
            guess = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
            ctx.fail(f"No such command {args[0]!r}.{guess}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _SUMMARIES))
        for step, commands in STEPS.items():
            with formatter.section(step):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [name for name in _SUMMARIES if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=_SUMMARIES[name]) for name in names), *options]

    def invoke(self, ctx: click.Context) -> Any:
        from tenure.client.errors import ClientError
        from tenure.model.errors import InputError

        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(error, err=True)
        except ClientError as error:
            from tenure.report.words import printable

            click.echo(printable("\n".join([f"Error: {error}", *getattr(error, "__notes__", ())])), err=True)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"{error.filename}: {error.strerror}" if error.filename else error, err=True)
        raise click.exceptions.Exit(2)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="""Every command has --json, and examples in its --help. Exit status: 0 done; 1 what was checked
    does not hold; 2 bad input or usage, or a call to the server failed.

    \b
    Try this first. It needs no GPU, and writes results/report.html:
      tenure init
      tenure rehearse scenario.yaml --out results
    """,
)
@click.version_option(package_name="tenure")
def main() -> None:
    """GPU allocation under contract."""
