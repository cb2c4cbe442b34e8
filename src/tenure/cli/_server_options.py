"""The options of `serve` that concern its API: TLS, OIDC, access rules, Prometheus and limits."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final, TypeVar

import click

from tenure.cli._shared import Parsed
from tenure.server.options import Limits, Oidc, Options

Command = TypeVar("Command", bound=Callable[..., Any])

_FILE: Final = click.Path(exists=True, dir_okay=False, path_type=Path)
_SIZE: Final = Parsed("size", "values", "parse_bytes")
_CLAIMS: Final = ("name_claim", "role_claim", "tenant_claim")


def _count(flag: str, default: float, least: int, meaning: str) -> Callable[[Command], Command]:
    kind = click.IntRange(min=least)
    return click.option(flag, type=kind, metavar="N", default=default, show_default=True, help=meaning)


def _claim(what: str, default: str) -> Callable[[Command], Command]:
    meaning = f"The claim that holds the {what}.  [default: {default}]"
    return click.option(f"--oidc-{what}-claim", metavar="CLAIM", help=meaning)


def server_options(command: Command) -> Command:
    """The command takes them as `**values`, and hands those to `options_from`."""
    options = (
        click.option("--tls-cert", type=_FILE, help="Serve https with this PEM certificate chain."),
        click.option("--tls-key", type=_FILE, help="Its private key, unless that is in the same file."),
        click.option("--behind-proxy", is_flag=True, help="A proxy does TLS and sets X-Forwarded-For."),
        click.option("--access-rules", type=_FILE, help="Cedar permits and forbids, beside the roles."),
        click.option("--oidc-issuer", metavar="URL", help="Also accept this issuer's tokens."),
        click.option("--oidc-audience", metavar="NAME", help="The audience that they must name."),
        _claim("name", Oidc.name_claim),
        _claim("role", Oidc.role_claim),
        _claim("tenant", Oidc.tenant_claim),
        click.option(
            "--prometheus",
            metavar="URL",
            help="A Prometheus with DCGM's series, to show how busy GPUs are. "
            "Any token goes in TENURE_PROMETHEUS_TOKEN.",
        ),
        _count("--rate", Limits.rate, 0, "Requests a second for each principal; 0 for any."),
        _count("--stranger-rate", Limits.stranger_rate, 0, "The same for each address without a token."),
        _count("--max-heavy-calls", Limits.heavy_calls, 1, "Packets, quotes and such at once, a principal."),
        _count("--max-streams", Limits.streams, 1, "Event streams at once, a principal."),
        click.option(
            "--max-body",
            type=_SIZE,
            default=f"{Limits.body_bytes >> 20}Mi",
            show_default=True,
            help="The largest request, other than new terms.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def options_from(values: Mapping[str, Any]) -> Options:
    """Checks every file and URL, so that a mistake shows before the service starts."""
    from tenure.server.access import Access
    from tenure.server.tls import tls_context
    from tenure.service.overview.dcgm import Dcgm

    if values["tls_key"] and not values["tls_cert"]:
        raise click.UsageError("--tls-key needs --tls-cert.")
    if values["max_body"] < 1024:
        raise click.BadParameter("must be at least 1Ki", param_hint="--max-body")
    if values["tls_cert"]:
        tls_context(values["tls_cert"], values["tls_key"])
    if values["access_rules"]:
        Access(values["access_rules"])
    if values["prometheus"] is not None:
        Dcgm(values["prometheus"]).close()
    return Options(
        tls_cert=values["tls_cert"],
        tls_key=values["tls_key"],
        behind_proxy=values["behind_proxy"],
        access_rules=values["access_rules"],
        oidc=_oidc(values),
        prometheus=values["prometheus"],
        limits=Limits(
            rate=values["rate"],
            stranger_rate=values["stranger_rate"],
            heavy_calls=values["max_heavy_calls"],
            streams=values["max_streams"],
            body_bytes=values["max_body"],
        ),
    )


def _oidc(values: Mapping[str, Any]) -> Oidc | None:
    from tenure.server.issuer import Issuer

    given = {name: value for name in ("issuer", "audience", *_CLAIMS) if (value := values[f"oidc_{name}"])}
    if not given:
        return None
    if not {"issuer", "audience"} <= given.keys():
        raise click.UsageError("OIDC needs both --oidc-issuer and --oidc-audience.")
    Issuer(given["issuer"])
    return Oidc(**given)
