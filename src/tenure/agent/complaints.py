"""A loop meets the same trouble every round, and logs it once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tenure.agent.machine import MachineError, sentence
from tenure.client.errors import ClientError
from tenure.model.errors import InputError

log = logging.getLogger("tenure.agent")


class Complaints(dict[str, str]):
    """Why each task last failed, for those that have not succeeded since."""

    @contextmanager
    def trying(self, task: str) -> Iterator[None]:
        """Lets no error out: leases must be enforced whatever else is broken."""
        try:
            yield
        except Exception as error:
            if self.get(task) != (cause := sentence(error)):
                foreseen = isinstance(error, MachineError | ClientError | InputError | OSError)
                log.warning("cannot %s", task, extra={"cause": cause}, exc_info=not foreseen)
            self[task] = cause
        else:
            if self.pop(task, None):
                log.info("can %s again", task)
