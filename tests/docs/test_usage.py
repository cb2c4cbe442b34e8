"""Whatever shows a command, whether or not it can run here, shows one that exists."""

import re

import click
import pytest

from tenure.cli import drill, main
from tests.docs.pages import PAGES, ROOT, blocks, commands, each_of, inline_code, lines

PLACEHOLDER = re.compile(r"(^|[=/])[A-Z][A-Z_-]*$|\$|\.\.\.|…")


def parse(command, arguments, *, whole, parent=None):
    """Runs nothing and opens nothing. A mention, which is not `whole`, may stop short."""
    if command is drill.command and arguments[:1] == ["clean"]:
        command, arguments = drill.clean, arguments[1:]
    context = click.Context(command, parent, **command.context_settings)
    try:
        given, rest, _ = command.make_parser(context).parse_args(list(arguments))
    except click.BadOptionUsage as error:
        if whole or error.option_name != arguments[-1]:
            raise
        return parse(command, arguments[:-1], whole=False, parent=parent)
    if "help" in given:
        return None
    if isinstance(command, click.Group) and rest:
        if PLACEHOLDER.search(rest[0]):
            return None
        return parse(command.resolve_command(context, rest)[1], rest[1:], whole=whole, parent=context)
    if rest:
        raise click.UsageError(f"{rest} is left over")
    for each in command.params:
        if each.name in given and not each.value_is_missing(given[each.name]):
            _convert(each, given[each.name], context)
        elif each.required and whole:
            raise click.MissingParameter(param=each)
    return None


def _convert(parameter, value, context):
    texts = value if isinstance(value, list | tuple) else [value]
    literal = not any(PLACEHOLDER.search(str(each)) for each in texts)
    if literal and parameter.expose_value and not isinstance(parameter.type, click.Path | click.File):
        parameter.process_value(context, value)


def make_targets():
    return re.findall(r"^([\w-]+):(?!=)", (ROOT / "Makefile").read_text(), re.MULTILINE)


def mistakes(shown, *, whole):
    found = []
    for line in shown:
        for program, *arguments in commands(line):
            if program.rpartition("/")[2] == "tenure":
                try:
                    parse(main, arguments, whole=whole)
                except click.UsageError as error:
                    found.append(f"{line}: {error.format_message()}")
            elif program == "make":
                targets = {each for each in arguments if "=" not in each and not each.startswith("-")}
                found += [f"{line}: no target {each}" for each in targets.difference(make_targets())]
    return found


def is_a_command(text):
    return re.search(r"(^|[(|;&] ?)(tenure|make) ", text)


def every_command(command=main, name="tenure"):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for each in command.list_commands(context):
            yield from every_command(command.get_command(context, each), f"{name} {each}")


@each_of(PAGES)
def test_commands_in_blocks_parse(page):
    assert mistakes([line for each in blocks(page, "sh") for line in lines(each.text)], whole=True) == []


@each_of(PAGES)
def test_commands_in_sentences_parse(page):
    assert mistakes(filter(is_a_command, inline_code(page)), whole=False) == []


def test_commands_in_help_parse():
    found = []
    for name, command in (*every_command(), ("tenure drill clean", drill.clean)):
        text = "\n".join(getattr(each, "help", None) or "" for each in (command, *command.params))
        shown = [each for each in lines(text) if is_a_command(each) and "`" not in each]
        if not isinstance(command, click.Group) and not any(name in each for each in shown):
            found.append(f"{name} --help has no example")
        mentioned = filter(is_a_command, re.findall("`([^`]+)`", " ".join(text.split())))
        found += mistakes(shown, whole=True) + mistakes(mentioned, whole=False)
    assert found == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tenure rehears my.yaml", "No such command"),
        ("tenure survey gather", "No such command"),
        ("tenure check my.yaml --fast", "No such option"),
        ("tenure check", "Missing argument"),
        ("tenure check my.yaml more.yaml", "left over"),
        ("tenure rehearse my.yaml --out", "requires an argument"),
        ("tenure rehearse my.yaml --policy fair", "'fair'"),
        ("tenure serve --listen nowhere", "HOST:PORT"),
        ('A="$(tenure token create --fast)" env', "No such option"),
        ("(umask 077; tenure key --fast > key.pub)", "No such option"),
        ("cd here && make dem", "no target dem"),
    ],
)
def test_a_wrong_command_is_caught(line, cause):
    [mistake] = mistakes([line], whole=True)
    assert cause in mistake.removeprefix(line)
