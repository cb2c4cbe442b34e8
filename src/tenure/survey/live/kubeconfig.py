"""From a kubeconfig to an HTTP client, so that kubectl need not be installed."""

from pathlib import Path

from tenure.drivers.kubernetes.credentials import from_kubeconfig
from tenure.model.errors import InputError, Problem
from tenure.survey.live.reader import Reader


def connect(path: Path, context_name: str | None) -> Reader:
    found = from_kubeconfig(path, context_name)()
    try:
        return Reader(
            found.server,
            headers=found.headers,
            tls=found.tls.context(),
            proxy=found.proxy,
            server_name=found.server_name,
        )
    except ValueError:
        raise InputError(Problem("has a proxy-url that cannot be used", file=str(path))) from None
