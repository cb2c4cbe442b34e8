"""`tenure completion`: the Tab key, in a shell."""

import click

from tenure.cli._shared import json_option, print_json


@click.command("completion")
@click.argument("shell", type=click.Choice(("bash", "zsh", "fish")))
@json_option
@click.pass_context
def command(ctx: click.Context, shell: str, as_json: bool) -> None:
    """Print the script that makes Tab complete commands, options and paths.

    Run your shell's line to turn it on now, and add it to the file named to keep it. It needs bash 4.4 or
    later, and in zsh it goes after compinit.

    \b
    Examples:
      eval "$(tenure completion bash)"    # ~/.bashrc
      eval "$(tenure completion zsh)"     # ~/.zshrc
      tenure completion fish | source     # ~/.config/fish/config.fish
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    kind = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    script = kind(ctx.find_root().command, {}, "tenure", "_TENURE_COMPLETE").source()
    if as_json:
        print_json({"shell": shell, "script": script})
    else:
        click.echo(script)
