"""The parts of `tenure serve` that concern a Kubernetes cluster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from tenure.drivers.kubernetes.api import Api, ApiError
from tenure.drivers.kubernetes.hosts import Conventions, why_unusable
from tenure.drivers.kubernetes.view import View
from tenure.drivers.protocol import UnreachableError
from tenure.formats.text import read_text
from tenure.model.contract import Contract
from tenure.model.errors import InputError, Problem
from tenure.model.pool import Pool
from tenure.model.time import SECOND
from tenure.report.words import some
from tenure.server.webhook import Settings, Webhook
from tenure.service.cluster.following import found_pool, keys_required

SERVICE_ACCOUNT: Final = Path("/var/run/secrets/kubernetes.io")

_MARGIN: Final = 10 * SECOND
"""For a kubelet to end a pod and say so, and for the scheduler to bind the next."""


@dataclass(frozen=True, kw_only=True)
class ClusterSetup:
    kubeconfig: Path | None
    context: str | None
    conventions: Conventions
    observes: bool
    agent_account: str | None
    webhook: tuple[str, int] | None
    webhook_cert: Path | None
    webhook_key: Path | None
    progress_url: str | None
    progress_ca: Path | None

    @property
    def secrets(self) -> list[Path]:
        own = (self.kubeconfig, self.webhook_key or self.webhook_cert, SERVICE_ACCOUNT)
        return [each for each in own if each and each.exists()]


@contextmanager
def reaching_the_cluster() -> Iterator[None]:
    try:
        yield
    except (ApiError, UnreachableError) as error:
        remedy = (
            "Check that `kubectl get nodes` works with this credential, and that it has the chart's rights."
        )
        raise InputError(Problem(str(error), remedy)) from None


def webhook(setup: ClusterSetup) -> AbstractContextManager[object]:
    if not setup.webhook or not setup.webhook_cert:
        return nullcontext()
    authority = read_text(setup.progress_ca) if setup.progress_ca else None
    settings = Settings(
        tolerate=setup.conventions.tolerate, progress_url=setup.progress_url, progress_ca=authority
    )
    return Webhook(setup.webhook, setup.webhook_cert, setup.webhook_key or setup.webhook_cert, settings)


def first_pool(
    api: Api, setup: ClusterSetup, stated: Pool | None, contract: Contract
) -> tuple[Pool, list[str]]:
    """With warnings."""
    with closing(View(api)) as view, reaching_the_cluster():
        view.open()
        view.take_in()
        stated = stated or Pool(hosts=(), margin=_MARGIN)
        keys = keys_required(contract) | {key for host in stated.hosts for key in host.labels}
        pool = found_pool(view, setup.conventions, stated, keys)
        left_out = [f"{each.metadata.name} ({why})" for each in view.nodes if (why := why_unusable(each))]
    warnings = [f"These nodes are left out of the pool: {some(left_out)}."] if left_out else []
    if not pool.hosts:
        remedy = " ".join(["A node must offer nvidia.com/gpu, MIG resources or DRA devices.", *warnings])
        raise InputError(Problem("the cluster has no node with a GPU", remedy))
    return pool, warnings
