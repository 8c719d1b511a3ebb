"""The web server around the pages, as `dkps app` runs it."""

import sys

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.formparsers import MultiPartParser
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import runtime

from dkps_app import hosting, visitors
from dkps_app.datasets.edits import digest
from dkps_app.live.route import ROUTE


def app() -> st.App:
    # An upload ends up in memory anyway. On its way through a full disk, it would fail unexplained.
    MultiPartParser.spool_max_size = sys.maxsize
    hosting.guards_downloads = True
    middleware = [Middleware(_guard_media), Middleware(_spare_compression)]
    return st.App(hosting.ROOT / "app.py", routes=[ROUTE], middleware=middleware)


def _spare_compression(app: ASGIApp) -> ASGIApp:
    """On one machine, compressing Plotly and the map's scenes takes longer than sending them."""

    async def plain(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _is_owner(Request(scope)):
            scope["headers"] = [one for one in scope["headers"] if one[0] != b"accept-encoding"]
        await app(scope, receive, send)

    return plain


def _guard_media(app: ASGIApp) -> ASGIApp:
    """Streamlit serves a download to anyone who has its address. Only its visitor should get it."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_media = scope["type"] == "http" and "/media/" in scope["path"]
        refused = is_media and not await run_in_threadpool(_may_have, Request(scope))
        answer = PlainTextResponse("This file is another visitor's.", 403) if refused else app
        await answer(scope, receive, send)

    return guarded


def _may_have(request: Request) -> bool:
    files = runtime.get_instance().media_file_mgr
    file = files.read_file(request.scope["path"].partition("/media/")[2])
    if file is None or _is_owner(request):
        return True
    visitor = visitors.known(request.cookies)
    return visitor is not None and digest(file.content) in visitor.downloads


def _is_owner(request: Request) -> bool:
    # A browser that follows a link sends no Origin.
    return hosting.is_local({"origin": "http://localhost", **request.headers})
