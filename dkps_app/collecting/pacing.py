"""How many calls a server gets at once, and how long to wait for it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from dkps_core.embedders.endpoint_access import Key
from dkps_core.embedders.endpoint_client import CallError, Client
from dkps_core.errors import InputError, listing

MOST_AT_ONCE = 32
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0  # seconds
PATIENCE = 600.0  # a limit by the minute passes in this time, and one by the day does not
_SILENCE = 10.0  # seconds without a reply that are worth a word
# Twice the calls take twice as long each if the server queues them, and no longer if it has room.
_QUEUED = 1.5
_REST = 10  # measurements, before more calls at once are tried again
_OVERHEAD_TOKENS = 20


class Pace(NamedTuple):
    """Calls at once (None finds out), tries of each, and the seconds of silence that end one."""

    concurrency: int | None = None
    attempts: int = 6
    timeout: float = 300


class Window:
    """The number of calls at once. It doubles while that makes each call little slower."""

    def __init__(self, fixed: int | None) -> None:
        self._fixed = fixed
        self.size = fixed or 2  # one call waiting keeps a server with one slot busy
        self._delays: dict[int, float] = {}  # seconds a token, at each size
        self._sample: list[tuple[float, int]] = []
        self._rest = 0

    def answered(self, size: int, seconds: float, tokens: int) -> None:
        """Note a reply to a call that was sent at `size`."""
        if size != self.size:
            return
        self._sample.append((seconds, tokens + _OVERHEAD_TOKENS))
        if len(self._sample) < max(4, size):
            return
        took, work = map(sum, zip(*self._sample, strict=True))
        self._delays[size], self._sample = took / work, []
        if not self._fixed and size > 2 and took / work > _QUEUED * self._delays.get(size // 2, 0):
            self.halve()
        elif self._rest:
            self._rest -= 1
        else:
            self.size = min(2 * size, self._fixed or MOST_AT_ONCE)

    def halve(self) -> None:
        self.size, self._sample, self._rest = max(1, self.size // 2), [], _REST


class Server:
    """One address with its key, which every call to it goes through in turn."""

    def __init__(self, address: str, key: Key, pace: Pace) -> None:
        self.client = Client(address, key, timeout=None)
        self._pace, self._window = pace, Window(pace.concurrency)
        self._queue, self._freed = asyncio.Lock(), asyncio.Event()
        self._deadlines: set[asyncio.Timeout] = set()  # one for each call that is out
        self._heard = time.monotonic()
        self._resume, self._pause = 0.0, 0.0
        self._limited_since: dict[str, float] = {}
        self._trouble = ""

    @property
    def status(self) -> str:
        """Why nothing is arriving, if it is not."""
        now = time.monotonic()
        if now < self._resume:
            return (
                f"waiting out a rate limit for {math.ceil(self._resume - now)} s, then going slower"
            )
        if self._trouble:
            return f"trying again after {self._trouble}"
        silent = now - self._heard
        return f"no reply for {silent:.0f} s" if self._deadlines and silent > _SILENCE else ""

    async def ask(
        self, body: dict[str, Any], parse: Callable[[Any], dict[str, Any]]
    ) -> dict[str, Any]:
        """A chat request, tried again while its failure may pass. A rate limit uses up no try.

        The parsed reply gains the `seconds` that it took.
        """
        failures = 0
        while True:
            try:
                return await self._send(body, parse)
            except CallError as error:
                if error.cause == "rate":
                    self._slow_down(body["model"], error)
                    continue
                failures += 1
                if error.cause != "passing" or failures >= self._pace.attempts:
                    raise
                self._trouble = error.detail
                pause = error.wait or FIRST_PAUSE * 2 ** min(failures - 1, 4)
                await asyncio.sleep(min(pause, 4 * LONGEST_PAUSE))

    async def _send(
        self, body: dict[str, Any], parse: Callable[[Any], dict[str, Any]]
    ) -> dict[str, Any]:
        try:
            async with self._turn():
                began, size = time.monotonic(), self._window.size
                outcome = await self.client.ask("/chat/completions", body, parse)
        except TimeoutError:
            detail = f"no reply in {self._pace.timeout:g} s"
            raise CallError(f"The server gave {detail}.", detail, "passing") from None
        self._heard, self._trouble, self._pause = time.monotonic(), "", 0
        self._limited_since.pop(body["model"], None)
        outcome["seconds"] = self._heard - began
        self._window.answered(size, outcome["seconds"], outcome["completion_tokens"] or 0)
        # The other calls may only be queued behind this one, so their time starts anew.
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time() + self._pace.timeout)
        return outcome

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._queue:
            while True:
                if (pause := self._resume - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                elif len(self._deadlines) >= self._window.size:
                    self._freed.clear()
                    await self._freed.wait()
                else:
                    break
        async with asyncio.timeout(self._pace.timeout) as deadline:
            self._deadlines.add(deadline)
            try:
                yield
            finally:
                self._deadlines.remove(deadline)
                self._freed.set()

    def _slow_down(self, model: str, error: CallError) -> None:
        now = self._heard = time.monotonic()
        if now + (error.wait or 0) - self._limited_since.setdefault(model, now) > PATIENCE:
            raise InputError(
                f"{listing([model])} is past a limit that does not lift within "
                f"{PATIENCE / 60:.0f} minutes: {error.detail}. Run again later: finished calls are "
                "kept."
            ) from error
        if now >= self._resume:  # calls that were out together meet the limit together
            self._pause = min(2 * self._pause or FIRST_PAUSE, LONGEST_PAUSE)
            self._window.halve()
            self._resume = now + (error.wait or self._pause)
