"""The fork server. It is sent connections and never a plan, so no supervisor inherits another's secrets."""

import json  # noqa: F401  (Imported once here, for every run that reports.)
import os
import sys

from . import walls

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    import socket
else:
    import _signal as signal
    import _socket as socket

_DESCRIPTOR_BYTES = 4


def fork_for_each_connection() -> None:
    """Returns only in a child, whose standard streams are then its connection. Exits with the server."""
    walls.prctl(walls.PARENT_DEATH_SIGNAL, signal.SIGKILL)
    walls.prctl(walls.DUMPABLE, 0)  # Jobs may share its user.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while enclosed := requests.recvmsg(1, socket.CMSG_LEN(_DESCRIPTOR_BYTES))[1]:
        connection = int.from_bytes(enclosed[0][2], sys.byteorder)
        if not os.fork():
            requests.detach()
            for standard in (0, 1, 2):
                os.dup2(connection, standard)
            os.close(connection)
            os.setsid()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.write(1, b"!")
            return
        os.close(connection)
    os._exit(0)
