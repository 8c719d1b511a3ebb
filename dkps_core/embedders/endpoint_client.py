"""Requests to an OpenAI-compatible server, many at once, and why they fail."""

import asyncio
import json
import math
import random
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, Literal, TypeVar

import httpx2

from dkps_core.embedders.endpoint_access import Key
from dkps_core.errors import InputError, listing

T = TypeVar("T")

# "access": every request would fail alike. "input": this one always will. "setting": the server
# does not take an option or the model. "rate" and "passing": it should work later, and for "rate"
# with fewer requests. "other": the server does not say.
Cause = Literal["access", "input", "setting", "rate", "passing", "other"]

_TICK = 0.2  # seconds between looks at whether to stop
_LONGEST_PAUSE, _LONGEST_ASKED = 30, 120  # seconds
_QUOTED = 4000  # characters of a reply that are searched and shown from
_NO_QUOTA = re.compile(r"insufficient_quota|credit balance|billing_(not_active|hard_limit)")
_BAD_KEY = re.compile(r"API.key.(not.valid|invalid|expired)|valid API key", re.I)
_IN_FLIGHT = re.compile(r"in[_-]flight", re.I)
_TOO_LONG = re.compile(
    # OpenAI's ceiling on a response's tokens is also "too large", whatever the input.
    r"too (long|large)(?!.*supports at most)|context.(size|length|window)|physical batch size"
    r"|less than \d+ tokens",
    re.I,
)
_HIGH_LIMIT = re.compile(
    r"max_\w*tokens\W* (is|must be) (too large|less than)|max_\w*tokens\W+\d+ > \d+", re.I
)
_FILTERED = re.compile(r"content.?(filter|policy|management)|safety|flagged|moderation", re.I)
_BAD_SETTING = re.compile(
    r"unsupported|not support|unrecogni[sz]ed|unknown (model|param|name|field)|not permitted"
    r"|invalid.(model|value|type)|not a valid model|does not exist|not.found"
    r"|temperature|top_[pk]|max_\w*tokens|\bseed\b",
    re.I,
)


class CallError(InputError):
    """A request that failed.

    detail: the failure alone, without the key. wait: the seconds that the server asked for.
    """

    def __init__(
        self,
        message: str,
        detail: str,
        cause: Cause,
        *,
        too_long: bool = False,
        wait: float | None = None,
    ) -> None:
        super().__init__(message)
        self.detail, self.cause, self.too_long, self.wait = detail, cause, too_long, wait
        self.retry = cause not in ("input", "setting")  # a mended server would answer this request


class Client:
    """One address and its key, which goes nowhere else: no redirect is followed.

    attempts: for a rate limit, a server's error, a timeout or a dropped connection.
    pause: the seconds before the first retry, which double each time.
    """

    def __init__(
        self,
        address: str,
        key: Key,
        *,
        attempts: int = 1,
        timeout: float | None = 300,
        pause: float = 0.5,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.address, self._key, self._attempts, self._pause = address, key, attempts, pause
        self._reached = False
        local = httpx2.URL(address).host in ("localhost", "127.0.0.1", "::1")
        bearer = {"Authorization": f"Bearer {key.value}"} if key.value else {}
        try:
            self._http = httpx2.AsyncClient(
                headers={"Content-Type": "application/json", **bearer, **(headers or {})},
                timeout=httpx2.Timeout(timeout, connect=min(timeout or 10, 10)),
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                trust_env=not local,
                # Loading certificates takes longer than a local request, and plain HTTP uses none.
                verify=not (local and address.startswith("http:")),
            )
        except (ValueError, httpx2.InvalidURL):  # whose message could hold a password
            raise InputError(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Its address "
                "must start with http://, https://, socks5:// or socks5h://."
            ) from None

    async def ask(self, path: str, body: dict[str, Any] | None, parse: Callable[[Any], T]) -> T:
        """POST `body`, or GET without one, and `parse` the reply's JSON."""
        for attempt in range(self._attempts - 1):
            try:
                return await self._ask_once(self.address + path, body, parse)
            except CallError as error:
                if error.cause not in ("rate", "passing"):
                    raise
                pause = min(self._pause * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.75, 1)
                await asyncio.sleep(min(error.wait or pause, _LONGEST_ASKED))
        return await self._ask_once(self.address + path, body, parse)

    async def close(self) -> None:
        await self._http.aclose()

    async def _ask_once(self, url: str, body: Any, parse: Callable[[Any], T]) -> T:
        try:
            content = None if body is None else json.dumps(body)
            reply = await self._http.request(
                "GET" if body is None else "POST", url, content=content
            )
        except httpx2.RequestError as error:
            unreached = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError
            late = isinstance(error, httpx2.TimeoutException)
            detail = "no answer in time" if late else self._quoted(str(error) or repr(error))
            if isinstance(error, unreached) and not self._reached:  # else it may be restarting
                remedy = "Check the address, and that the server is running."
                message = f"{url} cannot be reached: {detail}. {remedy}"
                raise CallError(message, detail, "access") from None
            detail = detail if late else f"a failed connection, {detail}"
            raise self._given_up(url, detail, "passing") from None
        self._reached = True
        if not reply.is_success:
            raise self._refusal(url, reply, reply.status_code)
        try:
            found = json.loads(reply.content)
            if (status := _status_within(found)) is None:
                return parse(found)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            detail = f"a reply of another form: {self._quoted(reply.text)}"
            remedy = "Check that it is an OpenAI-compatible endpoint."
            raise CallError(f"{url} gave {detail}. {remedy}", detail, "other") from None
        raise self._refusal(url, reply, status)

    def _refusal(self, url: str, reply: httpx2.Response, status: int) -> CallError:
        text, wait = reply.text[:_QUOTED], _seconds(reply.headers.get("Retry-After", ""))
        cause, detail = _cause(status, text, wait), f"status {status} {self._quoted(text)}"
        if cause in ("rate", "passing"):
            return self._given_up(url, detail, cause, wait)
        if cause != "access":
            remedy = " Check the model's name and the settings." if cause == "setting" else ""
        elif status in (404, 405) or status < 400:
            remedy = " Check the address and the model's name."
        else:
            remedy = f" Put a valid key, with quota left, in {self._key.place}."
        too_long = status == 413 or bool(_TOO_LONG.search(text))
        return CallError(f"{url} answered with {detail}.{remedy}", detail, cause, too_long=too_long)

    def _given_up(
        self, url: str, detail: str, cause: Cause, wait: float | None = None
    ) -> CallError:
        times = f" {self._attempts} times, last" if self._attempts > 1 else ""
        remedy = "Check the address and the server, then run again: finished work is kept."
        return CallError(f"{url} failed{times} with {detail}. {remedy}", detail, cause, wait=wait)

    def _quoted(self, text: str) -> str:
        return listing([self._key.hidden_in(text[:_QUOTED])], width=240)


def _status_within(reply: Any) -> int | None:
    """OpenRouter reports a failure upstream inside a 200, with the status as the error's code."""
    if not isinstance(reply, dict):
        return None
    choice = (reply.get("choices") or [{}])[0]
    error = reply.get("error") or choice.get("error")
    if not error and choice.get("finish_reason") != "error":
        return None
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) and 400 <= code < 600 else 502


def _seconds(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    with suppress(ValueError):
        return seconds if 0 <= (seconds := float(retry_after)) < math.inf else None
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time())
    return None


def _cause(status: int, text: str, wait: float | None) -> Cause:
    invalid = status in (400, 422)
    if (invalid or status == 403) and _FILTERED.search(text):
        return "input"
    if status == 402 and (wait is not None or _IN_FLIGHT.search(text)):
        return "rate"  # OpenRouter's calls in flight hold the credit
    if status < 400 or status in (401, 402, 403, 404, 405, 407) or _NO_QUOTA.search(text):
        return "access"
    if invalid and _BAD_KEY.search(text):  # as Gemini says it
        return "access"
    if invalid and _HIGH_LIMIT.search(text):
        return "setting"
    if status == 413 or ((invalid or status == 500) and _TOO_LONG.search(text)):
        return "input"
    if status == 429:
        return "rate"
    if status in (408, 409) or status >= 500:
        return "passing"
    return "setting" if invalid and _BAD_SETTING.search(text) else "other"


def run_concurrently(
    work: Callable[[T], Awaitable[None]],
    items: Iterable[T],
    *,
    limit: int,
    clients: Iterable[Client],
    waiting: Callable[[], None] | None = None,
) -> None:
    """Do `work` on each item in order, `limit` at a time, and then close the clients.

    The work runs in a thread of its own, so that this one stays free to call `waiting` five times
    a second. An error in either, or Ctrl-C, cancels the requests that are out.
    """
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)

    async def everything() -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(limit):
                    group.create_task(worker())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            for client in clients:
                await client.close()

    loop, ended = asyncio.new_event_loop(), threading.Event()
    task = loop.create_task(everything())

    def run() -> None:
        with suppress(BaseException):  # the task keeps it
            loop.run_until_complete(task)
        loop.run_until_complete(loop.shutdown_asyncgens())
        ended.set()

    threading.Thread(target=run, daemon=True).start()
    try:
        while not ended.wait(_TICK):
            if waiting:
                waiting()
    finally:
        loop.call_soon_threadsafe(task.cancel)
        ended.wait()
        loop.close()
    task.result()
