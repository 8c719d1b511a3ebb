"""Where the app's files are, and whether its visitor is the owner of the machine."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

LOOPBACK = ("127.0.0.1", "localhost", "::1")
SHARED = "DKPS_SHARED"
# Set once the server keeps each download for its visitor, which a plain `streamlit run` cannot.
guards_downloads = False

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
# All that a browser sends. Proxies name their own headers freely, so any other may be one's.
_BROWSER_HEADER = re.compile(
    r"host|origin|referer|connection|upgrade.*|pragma|cache-control|user-agent|cookie|dnt|te"
    r"|priority|range|save-data|accept.*|sec-.*|if-.*"
)

# app.py, pages/ and data/ lie inside this package in a wheel, and beside it in a checkout.
_PACKAGE = Path(__file__).parent
ROOT = _PACKAGE if (_PACKAGE / "app.py").exists() else _PACKAGE.parent


def is_local(headers: Mapping[str, str] | None = None) -> bool:
    """Whether the visitor may name paths, addresses and models for the server to use.

    That takes a request straight from a browser on this machine; by default, this tab's.
    """
    from streamlit import config, context

    if os.environ.get(SHARED) or config.get_option("server.address") not in LOOPBACK:
        return False
    if headers is None and config.get_option("global.appTest"):  # it has no request
        return True
    headers = context.headers if headers is None else headers
    places = headers.get("host", ""), headers.get("origin", "").partition("://")[2]
    return all(map(_LOOPBACK_HOST.fullmatch, places)) and all(
        _BROWSER_HEADER.fullmatch(name.lower()) for name in headers
    )
