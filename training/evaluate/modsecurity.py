"""Debian's ModSecurity 3 with the OWASP Core Rule Set as a peer, called through its C library."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from .datasets import BadInput, Record

INSTALL = "as root, run: apt-get install libmodsecurity3 modsecurity-crs"
SETUP = Path("/etc/modsecurity/crs/crs-setup.conf")
RULES = Path("/usr/share/modsecurity-crs/rules")
# The rules on attacks, at their default paranoia level and threshold. Those on methods, scanners and the protocol would
# add false positives for things that Whorl's attack score does not look at.
RULE_FILES = ("REQUEST-901-*", "REQUEST-93?-*", "REQUEST-94?-*")
SETTINGS = """
SecRuleEngine On
SecRequestBodyAccess On
SecRule REQUEST_HEADERS:Content-Type "@contains json" "id:1,phase:1,pass,nolog,ctl:requestBodyProcessor=JSON"
SecRule REQUEST_HEADERS:Content-Type "@contains xml" "id:2,phase:1,pass,nolog,ctl:requestBodyProcessor=XML"
"""
LOGGER = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)


class Intervention(ctypes.Structure):
    _fields_ = [("status", c_int), ("pause", c_int), ("url", c_char_p), ("log", c_char_p), ("disruptive", c_int)]


SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "msc_init": (c_void_p, []),
    "msc_set_log_cb": (None, [c_void_p, LOGGER]),
    "msc_create_rules_set": (c_void_p, []),
    "msc_rules_add": (c_int, [c_void_p, c_char_p, POINTER(c_char_p)]),
    "msc_rules_add_file": (c_int, [c_void_p, c_char_p, POINTER(c_char_p)]),
    "msc_new_transaction": (c_void_p, [c_void_p, c_void_p, c_void_p]),
    "msc_process_connection": (c_int, [c_void_p, c_char_p, c_int, c_char_p, c_int]),
    "msc_process_uri": (c_int, [c_void_p, c_char_p, c_char_p, c_char_p]),
    "msc_add_request_header": (c_int, [c_void_p, c_char_p, c_char_p]),
    "msc_process_request_headers": (c_int, [c_void_p]),
    "msc_append_request_body": (c_int, [c_void_p, c_char_p, c_size_t]),
    "msc_process_request_body": (c_int, [c_void_p]),
    "msc_intervention": (c_int, [c_void_p, POINTER(Intervention)]),
    "msc_transaction_cleanup": (None, [c_void_p]),
}


class ModSecurity:
    def __init__(self) -> None:
        if not SETUP.is_file() or not RULES.is_dir():
            raise BadInput(f"ModSecurity's core rules are not installed; {INSTALL}")
        try:
            self.library = ctypes.CDLL("libmodsecurity.so.3")
        except OSError as error:
            raise BadInput(f"ModSecurity is not installed; {INSTALL}") from error
        for name, (result, arguments) in SIGNATURES.items():
            function = getattr(self.library, name)
            function.restype = result
            function.argtypes = arguments
        self.engine = self.library.msc_init()
        # Without a logger, it prints each match.
        self.logger = LOGGER(lambda _data, _message: None)
        self.library.msc_set_log_cb(self.engine, self.logger)
        self.rules = self.library.msc_create_rules_set()
        cause = c_char_p()
        if self.library.msc_rules_add(self.rules, SETTINGS.encode(), byref(cause)) < 0:
            raise BadInput(f"ModSecurity refused its settings: {cause.value!r}")
        for path in [SETUP, *(it for pattern in RULE_FILES for it in sorted(RULES.glob(f"{pattern}.conf")))]:
            if self.library.msc_rules_add_file(self.rules, bytes(path), byref(cause)) < 0:
                raise BadInput(f"ModSecurity refused {path}: {cause.value!r}")

    def flags(self, request: Record) -> bool:
        """Whether it would block the request."""
        library = self.library
        transaction = library.msc_new_transaction(self.engine, self.rules, None)
        library.msc_process_connection(transaction, b"192.0.2.1", 50000, b"192.0.2.2", 443)
        target = request["path"] + (f"?{request['query']}" if request.get("query") else "")
        library.msc_process_uri(transaction, _bytes(target), _bytes(request["method"]), b"1.1")
        for header in request["headers"]:
            library.msc_add_request_header(transaction, _bytes(header["name"]), _bytes(header["value"]))
        library.msc_process_request_headers(transaction)
        if body := _bytes(request.get("body", "")):
            library.msc_append_request_body(transaction, body, len(body))
        library.msc_process_request_body(transaction)
        is_blocked = library.msc_intervention(transaction, byref(Intervention(status=200))) != 0
        library.msc_transaction_cleanup(transaction)
        return bool(is_blocked)


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
