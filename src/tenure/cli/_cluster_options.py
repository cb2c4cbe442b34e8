"""The options of `serve` that concern a Kubernetes cluster."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, TypeVar

import click
from click.core import ParameterSource

from tenure.cli._shared import host_and_port

if TYPE_CHECKING:
    from tenure.cli._cluster import ClusterSetup

Command = TypeVar("Command", bound=Callable[..., Any])

_FILE: Final = click.Path(exists=True, dir_okay=False, path_type=Path)
_DNS_LABEL: Final = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_KEY: Final = rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?(?a:[^\W_](?:[\w.-]{{0,61}}[^\W_])?)"
"""Of a label or a taint."""
_LEVEL: Final = re.compile(rf"(?!host=|any=)([\w-]+)=({_KEY})", re.ASCII)
_WEBHOOK: Final = ("webhook", "webhook_cert", "webhook_key", "progress_url", "progress_ca")
_ALL: Final = (
    "kubeconfig",
    "context",
    "observe",
    "topology",
    "tolerate",
    "spare",
    "agent_account",
    *_WEBHOOK,
)


def _levels(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    levels = {found[1]: found[2] for each in texts if (found := _LEVEL.fullmatch(each))}
    if len(levels) < len(texts):
        raise click.BadParameter("give LEVEL=LABEL, once for each level. `host` and `any` are built in")
    return levels


def _taint_keys(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    """With any other, the API server would refuse every GPU pod, or let it tolerate every taint."""
    if not all(re.fullmatch(_KEY, each) for each in texts):
        raise click.BadParameter("give a taint's key alone, such as example.com/gpu, with no value or effect")
    return texts


def _url(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", text):
        raise click.BadParameter("give a URL, such as https://HOST:PORT")
    return text


def _account(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"[a-z0-9-]+/[a-z0-9.-]+", text):
        raise click.BadParameter("give NAMESPACE/NAME")
    return text


def _address(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[str, int] | None:
    return None if text is None else host_and_port(ctx, param, text)


def cluster_options(command: Command) -> Command:
    """The command takes them as `**values`, and hands those to `cluster_from`."""
    options = (
        click.option("--kubernetes", is_flag=True, help="Govern a cluster. Its nodes are the pool."),
        click.option("--observe", is_flag=True, help="Change nothing in it: only record, score and bill."),
        click.option("--kubeconfig", type=_FILE, help="Default: the service account of this pod."),
        click.option("--context", metavar="NAME", help="Default: the kubeconfig's current one."),
        click.option(
            "--topology",
            multiple=True,
            metavar="LEVEL=LABEL",
            callback=_levels,
            help="Widest first. Default: zone and rack, from topology.kubernetes.io/.",
        ),
        click.option(
            "--tolerate",
            multiple=True,
            metavar="KEY",
            callback=_taint_keys,
            help="A taint that every governed pod is made to tolerate, beside nvidia.com/gpu.",
        ),
        click.option(
            "--spare",
            type=click.IntRange(0, 99),
            metavar="PERCENT",
            default=10,
            show_default=True,
            help="Of each node's CPUs and memory, left to other pods.",
        ),
        click.option("--agent-account", metavar="NAMESPACE/NAME", callback=_account, help="The agents'."),
        click.option("--webhook", metavar="HOST:PORT", callback=_address, help="Serve the webhook there."),
        click.option("--webhook-cert", type=_FILE, help="Its PEM certificate chain."),
        click.option("--webhook-key", type=_FILE, help="Its private key, unless that is in the same file."),
        click.option(
            "--progress-url", metavar="URL", callback=_url, help="This server's address, as pods reach it."
        ),
        click.option("--progress-ca", type=_FILE, help="Who signed this server's certificate, for pods."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def cluster_from(ctx: click.Context, values: Mapping[str, Any]) -> "ClusterSetup | None":
    given = [name for name in _ALL if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT]
    flags = {name: "--" + name.replace("_", "-") for name in given}
    of_the_webhook = [flags[name] for name in _WEBHOOK if name in flags]
    if not values["kubernetes"]:
        if given:
            raise click.UsageError(f"{flags[given[0]]} needs --kubernetes.")
        return None
    if values["observe"] and (of_the_webhook or values["fabric"]):
        raise click.UsageError(
            f"--observe changes nothing, so it takes no {[*of_the_webhook, '--fabric'][0]}."
        )
    if of_the_webhook and not (values["webhook"] and values["webhook_cert"]):
        raise click.UsageError("The webhook needs both --webhook and --webhook-cert.")
    from tenure.cli._cluster import ClusterSetup
    from tenure.drivers.kubernetes.hosts import Conventions

    usual = Conventions()
    conventions = Conventions(
        topology=values["topology"] or usual.topology,
        tolerate=tuple(dict.fromkeys((*usual.tolerate, *values["tolerate"]))),
        spare_percent=values["spare"],
        agents=values["agent_account"] is not None,
    )
    own = {name: values[name] for name in ("kubeconfig", "context", "agent_account", *_WEBHOOK)}
    return ClusterSetup(conventions=conventions, observes=values["observe"], **own)
