"""`tenure init`: a scenario to start from."""

import shlex
from pathlib import Path

import click

from tenure.cli._shared import json_option, print_json


@click.command("init")
@click.argument("path", type=click.Path(path_type=Path), default="scenario.yaml")
@click.option("--force", is_flag=True, help="Replace a file that is already there.")
@json_option
def command(path: Path, force: bool, as_json: bool) -> None:
    """Write a commented starter scenario.

    PATH is a .yaml file, or a folder to hold scenario.yaml.

    \b
    Examples:
      tenure init
      tenure init studies/first.yaml
    """
    from importlib.resources import files

    from tenure.formats.output import write_file

    if path.is_dir() or path.suffix.lower() not in (".yaml", ".yml"):
        path /= "scenario.yaml"
    write_file(path, files("tenure.formats").joinpath("starter.yaml").read_bytes(), overwrite=force)
    if as_json:
        print_json({"scenario": str(path)})
    else:
        click.echo(f"Wrote {path}.\nNext: tenure rehearse {shlex.quote(str(path))} --out results")
