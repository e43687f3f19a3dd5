"""An authority for one run, and one certificate for all of its hosts."""

import subprocess
from pathlib import Path

AUTHORITY = "authority.pem"
CERTIFICATE = "site.pem"
"""Holds its key too."""

ELSEWHERE_HOST = "elsewhere.test"


def create(folder: Path, site_hosts: list[str]) -> None:
    names = ",".join(f"DNS:{host}" for host in [*site_hosts, ELSEWHERE_HOST])
    _issue(folder, ["-subj", "/CN=Arena", "-keyout", "authority.key", "-out", AUTHORITY])
    _issue(
        folder,
        [
            *["-subj", "/CN=Arena sites", "-keyout", "site.key", "-out", "site.crt"],
            *["-CA", AUTHORITY, "-CAkey", "authority.key"],
            *["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"],
        ],
    )
    (folder / CERTIFICATE).write_text((folder / "site.crt").read_text() + (folder / "site.key").read_text())


def _issue(folder: Path, arguments: list[str]) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command = ["openssl", "req", "-x509", "-days", "2", *key, *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
