"""How many requests the attack score flags. For harmless data, those are its false positives."""

from . import injection
from .datasets import Dataset, Kind
from .modsecurity import ModSecurity
from .requests import requests_of
from .table import Row, share
from .whorl import Whorl

KINDS = (Kind.PAGE_LOADS, Kind.TEXT, Kind.BODIES)
ATTACK_SCORE = 20


def rows(datasets: list[Dataset], whorl: Whorl, with_peers: bool) -> list[Row]:
    chosen = [it for it in datasets if it.kind in KINDS]
    peers = {"libinjection": injection.flags, "ModSecurity": ModSecurity().flags} if with_peers and chosen else {}
    made = []
    for dataset in chosen:
        requests = requests_of(dataset)
        flagged = sum(verdict["attack"]["score"] <= ATTACK_SCORE for verdict in whorl.score(requests))
        of_peers = {name: share(sum(map(flags, requests)), len(requests)) for name, flags in peers.items()}
        made.append(
            Row(dataset.name, f"attack score of {ATTACK_SCORE} or less", share(flagged, len(requests)), of_peers)
        )
    return made
