"""Every command, by the words that follow `tenure`."""

import click

from tenure.cli import main
from tenure.cli.drill import clean


def _below(group, words):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield " ".join([*words, name]), command
        if isinstance(command, click.Group):
            yield from _below(command, [*words, name])


# `drill` takes a scenario, so it is no group, and its one verb is found by hand.
EVERY = dict(_below(main, [])) | {"drill clean": clean}
COMMANDS = {name: each for name, each in EVERY.items() if not isinstance(each, click.Group)}
