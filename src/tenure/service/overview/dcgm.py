"""How busy each card is, from the DCGM exporter's series in a Prometheus."""

import asyncio
import logging
import time
from typing import Final

from tenure.survey.estate import MALFORMED
from tenure.survey.live.prometheus import connect
from tenure.survey.live.reader import RequestError
from tenure.survey.readers.dcgm import PERCENT, from_query, percent_of

# A slice's series bear its card's UUID, and tell nothing of the card.
_QUERY: Final = f'{{__name__=~"{"|".join(PERCENT)}",GPU_I_ID=""}}'
_EVERY_S: Final = 10
_GOOD_FOR_S: Final = 60
_PATIENCE_S: Final = 1

_log = logging.getLogger(__name__)


class Dcgm:
    """It asks only while somebody looks, and nobody waits long for a Prometheus that hangs."""

    def __init__(self, url: str) -> None:
        """Raises InputError if it is no URL."""
        self._server = connect(url)
        self._asking: asyncio.Task[None] | None = None
        self._asked = float("-inf")
        self._answer: tuple[float, dict[str, float] | None] = self._asked, None

    def close(self) -> None:
        self._server.close()

    async def utilisation(self) -> dict[str, float] | None:
        """Percent, by UUID in lower case. None if Prometheus has not said lately."""
        if (not self._asking or self._asking.done()) and time.monotonic() - self._asked >= _EVERY_S:
            self._asked, self._asking = time.monotonic(), asyncio.create_task(asyncio.to_thread(self._ask))
        if self._asking and (patience := self._asked + _PATIENCE_S - time.monotonic()) > 0:
            await asyncio.wait([self._asking], timeout=patience)
        asked, found = self._answer
        return found if time.monotonic() - asked < _GOOD_FOR_S else None

    def _ask(self) -> None:
        found: dict[str, float] = {}
        try:
            for metric, labels, value in from_query(self._server.get("/api/v1/query", {"query": _QUERY})):
                if (percent := percent_of(metric, value)) is not None and (uuid := labels.get("UUID")):
                    found[uuid.lower()] = max(percent, found.get(uuid.lower(), 0))
        except (RequestError, *MALFORMED) as error:
            cause = error.detail if isinstance(error, RequestError) else "the reply is not Prometheus's"
            _log.warning("Prometheus cannot be read", extra={"address": self._server.address, "cause": cause})
            self._answer = self._asked, None
        else:
            self._answer = self._asked, found
