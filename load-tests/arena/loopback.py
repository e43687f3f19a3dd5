"""Ports and client addresses, all in 127.0.0.0/8."""

import random
import socket

LOCALHOST = "127.0.0.1"

# Below the ports that Linux gives to outgoing connections.
_CANDIDATES = range(24_000, 32_768)

# Holding a UDP port claims the TCP port of that number, as in the Rust test bed.
_claims: list[socket.socket] = []


def free_port() -> int:
    for port in _CANDIDATES:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOCALHOST, port))
            with socket.socket() as trial:
                trial.bind((LOCALHOST, port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port
    raise OSError(f"no port on {LOCALHOST} is free")


class Addresses:
    """Swarms and people draw from the same space, so that an address tells Whorl nothing."""

    def __init__(self, source: random.Random) -> None:
        self._random = source
        self._taken: set[str] = set()

    def take(self) -> str:
        while True:
            address = "127." + ".".join(str(self._random.randint(1, 254)) for _ in range(3))
            if address not in self._taken:
                self._taken.add(address)
                return address
