"""A DNS server on loopback that knows no name.

curl asks for a host's HTTPS record even when it is given the address. This keeps those questions off the network.
"""

import socket
import threading
from functools import cache

from .loopback import LOCALHOST

ID_BYTES = 2
NO_SUCH_NAME = b"\x81\x83"
"""The flags of an answer, which follow its id."""


@cache
def server_address() -> str:
    """The first call starts the server, which ends with the process."""
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind((LOCALHOST, 0))
    threading.Thread(target=_serve, args=[server], daemon=True).start()
    return f"{LOCALHOST}:{server.getsockname()[1]}"


def _serve(server: socket.socket) -> None:
    while True:
        query, client = server.recvfrom(512)
        server.sendto(query[:ID_BYTES] + NO_SUCH_NAME + query[ID_BYTES + len(NO_SUCH_NAME) :], client)
