"""Calls to OpenAI-compatible chat servers, which stop as soon as they are seen to be in vain."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import combinations
from typing import Any

from dkps_app.collecting import chat, trial
from dkps_app.collecting.pacing import MOST_AT_ONCE, Pace, Server
from dkps_app.collecting.run_file import USED_UP, Call, Outcome, RunFile, SettingsError
from dkps_app.collecting.systems import System
from dkps_core.embedders.endpoint_client import CallError, run_concurrently
from dkps_core.errors import InputError, listing

_FAILED_QUERIES = 8  # so many in a row, and the fault is not in the queries


class Asker:
    """Makes calls, and appends a row for each as it ends.

    report: is told how many rows are written and why none is arriving, five times a second.
    """

    def __init__(self, run: RunFile, pace: Pace, report: Callable[[int, str], None]) -> None:
        self._run, self._pace, self._report = run, pace, report
        self.made = 0
        self._asked: dict[str, System] = {}
        self._sent: dict[str, System] = {}  # each with the settings that its server takes
        self._fingerprints: dict[str | None, str] = defaultdict(str)  # by address
        self._failing: dict[str, set[str]] = defaultdict(set)
        self._answered: Counter[str] = Counter()
        self._used_up: Counter[str] = Counter()

    def try_each(self, calls: list[Call]) -> tuple[list[trial.Tried], list[Call]]:
        """Make the first calls, and give the others in the order that suits the servers."""
        first, tried = trial.trial_calls(calls), list[trial.Tried]()
        with self._run.on_trial():
            self._each(first, 1 if any(map(trial.is_own, first)) else MOST_AT_ONCE, tried.append)
            self._check_listed()
        done = set(map(id, first))
        rest = [call for call in calls if id(call) not in done]
        ollama = {address for address, mark in self._fingerprints.items() if mark == chat.OLLAMA}
        return tried, trial.in_blocks(rest, ollama | trial.slow_to_load(tried))

    def make(self, calls: list[Call]) -> None:
        """An error that every call would meet ends the run."""
        self._each(calls, MOST_AT_ONCE, lambda made: self._check_worth_going_on(made.call.system))

    def _each(self, calls: list[Call], most: int, then: Callable[[trial.Tried], None]) -> None:
        access = {(str(call.system.endpoint), call.system.key) for call in calls}
        servers = {one: Server(*one, self._pace) for one in access}

        async def ask(call: Call) -> None:
            name = call.system.name
            outcome = await self._outcome(servers[str(call.system.endpoint), call.system.key], call)
            seconds = outcome.pop("seconds", 0)
            outcome["time"] = datetime.now(UTC).isoformat(timespec="seconds")
            if ignored := self._ignored(name):
                outcome["ignored_settings"] = ", ".join(sorted(ignored))
            self._run.append([(call._replace(system=self._sent[name]), outcome)])
            self.made += 1
            then(trial.Tried(call, outcome, seconds))

        def waiting() -> None:
            statuses = (server.status for server in servers.values())
            self._report(self.made, next(filter(None, statuses), ""))

        limit = most if most == 1 else self._pace.concurrency or most
        clients = [server.client for server in servers.values()]
        run_concurrently(ask, calls, limit=limit, clients=clients, waiting=waiting)

    async def _outcome(self, server: Server, call: Call) -> dict[str, Any]:
        name = call.system.name
        if name not in self._sent:
            self._asked[name] = call.system
            kept = self._run.systems[name] if name in self._run.fixed else call.system
            self._sent[name] = replace(call.system, sampling=kept.sampling)
        renamed = False
        while True:
            system = self._sent[name]
            try:
                outcome = await server.ask(chat.request(call._replace(system=system)), chat.outcome)
            except CallError as error:
                if renamed or not (other := chat.other_limit_name(system.sampling, error)):
                    return self._failure(call, error)
                sampling, renamed = chat.with_limit_named(system.sampling, other), True
                self._sent[name] = replace(system, sampling=sampling)
                continue
            self._fingerprints[system.endpoint] = fingerprint = outcome.pop("fingerprint")
            if fingerprint == chat.OLLAMA and name not in self._run.fixed:
                self._sent[name] = replace(system, sampling=chat.for_ollama(system.sampling))
            limit = self._sent[name].sampling.get("max_tokens", 0)
            unread = limit and "max_tokens" not in system.sampling  # it went under the other name
            if not (unread and (outcome["completion_tokens"] or 0) > limit):
                return self._judged(self._sent[name], outcome)

    def _ignored(self, name: str) -> set[str]:
        """The settings of a system that have no effect."""
        if name not in self._sent:
            return self._run.ignored[name]
        sent = self._sent[name]
        dropped = self._asked[name].described.keys() - sent.described.keys()
        if self._fingerprints[sent.endpoint] == chat.OLLAMA:
            dropped |= sent.sampling.keys() - chat.OLLAMA_TAKES
        return dropped | self._run.ignored[name]

    def _judged(self, system: System, outcome: dict[str, Any]) -> dict[str, Any]:
        name = system.name
        self._failing[name].clear()
        self._check_served(system, outcome.get("served_model"))
        if outcome["response"].strip() or outcome["finish_reason"] != "length":
            self._answered[name] += 1
            return outcome
        self._used_up[name] += 1
        if not (self._answered[name] or name in self._run.fixed):
            raise self._limit_too_low(system)
        return outcome | {"response": None, "error": USED_UP}

    def _failure(self, call: Call, error: CallError) -> dict[str, Any]:
        system, name = call.system, call.system.name
        if chat.LIMIT_REACHED in error.detail:
            return self._judged(system, {"response": "", "finish_reason": "length"})
        unproven = not (self._answered[name] or name in self._run.fixed)
        # A prompt has fewer tokens than characters, so the limit is most of what did not fit.
        if error.too_long and unproven and (system.limit or 0) > len(system.prompt(call.query)):
            raise SettingsError(
                f"{listing([name])} has no room for {system.limit:,} tokens: {error.detail}. "
                "Lower `max_tokens=`."
            ) from error
        if error.cause == "access" or (error.cause == "setting" and not error.too_long):
            kind = InputError if error.cause == "access" else SettingsError
            raise kind(f"{listing([name])}: {error}") from error
        # Queries that failed before may well fail again, and must not keep the rest waiting.
        before = self._run.cell(name, call.query).values()
        if error.cause in ("passing", "other") and Outcome.FAILED not in before:
            self._failing[name].add(call.query)
        return {"response": None, "error": error.detail}

    def _check_worth_going_on(self, system: System) -> None:
        name = system.name
        if self._used_up[name] >= max(3, self._answered[name] / 4):
            raise self._limit_too_low(system)
        if len(self._failing[name]) >= _FAILED_QUERIES:
            raise InputError(
                f"{listing([name])} failed on {_FAILED_QUERIES} queries in a row, last with "
                f"{self._run.last_error}. Check the server, and run again: finished calls are kept."
            )

    def _limit_too_low(self, system: System) -> SettingsError:
        limit = f"its limit of {system.limit:,}" if system.limit else "the server's own limit of"
        anew = ", in a new collection" * (system.name in self._run.fixed)
        return SettingsError(
            f"{listing([system.name])} used up {limit} tokens before it answered, as a model does "
            f"that thinks first. Raise `max_tokens=`, to {max(4096, 4 * (system.limit or 0)):,} "
            f"say{anew}."
        )

    def _check_served(self, system: System, served: str | None) -> None:
        """Refuse a server that answers for two systems in one way, or that moved and changed."""
        names = self._run.served[system.name]
        if not served or served in names:
            return
        if names and self._run.systems[system.name].endpoint != system.endpoint:
            raise SettingsError(
                f"{system.endpoint} serves {listing([served])} for {listing([system.name])}, whose "
                f"responses so far are from {listing(sorted(names))}. Serve that model, or give "
                "this one another name."
            )
        for name, other in self._run.systems.items():
            if served in self._run.served[name]:
                self._check_distinct(other, system, served)

    def _check_listed(self) -> None:
        """Older builds of llama.cpp repeat any name that is asked for, but list their one model."""
        listed: dict[str | None, list[str]] = {}
        for one, other in combinations(self._sent.values(), 2):
            address = one.endpoint
            if one.model != other.model and chat.LLAMA_CPP.match(self._fingerprints[address]):
                with suppress(CallError):
                    listed[address] = listed.get(address) or chat.list_models(str(address), one.key)
                    if len(listed[address]) == 1:
                        self._check_distinct(one, other, listed[address][0])

    def _check_distinct(self, one: System, other: System, served: str) -> None:
        """Refuse two systems that were meant to differ, and that one model serves alike."""
        if one.endpoint != other.endpoint or one.prompt("") != other.prompt(""):
            return
        both = f"{listing([one.name])} and {listing([other.name])}"
        stems = {_stem(name) for name in (one.model, other.model, served)}
        if one.model != other.model and len(stems) > 1:
            raise SettingsError(
                f"The server answered for both {both} with {listing([served])}, so they would "
                "be one model. Ask for the names that it lists, or start a server for each."
            )
        differ = self._asked.get(one.name, one).described != self._asked[other.name].described
        if differ and one.described == other.described:
            unused = sorted(self._ignored(one.name) | self._ignored(other.name))
            raise SettingsError(
                f"{both} differ only in {listing(unused)}, which this server ignores. Set "
                "that in the server, as a model of its own."
            )


def _stem(model: str) -> str:
    """A name without a date, or a route such as `:free`. Aliases of one model share it."""
    return re.sub(r"-[\d-]{4,}$|-latest$|:(latest|free|nitro|floor|online)$", "", model)
