"""The first call to each system: what it shows, and what it says of the calls to come."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dkps_app.collecting.run_file import Call
from dkps_core.errors import counted, listing

_LEAST_FOR_BLOCKS, _FIRST_BLOCK = 20, 25
_LOADING = 0.2  # a model is being loaded if that adds this many seconds, and this share of a call


class Tried(NamedTuple):
    call: Call
    outcome: Mapping[str, Any]
    seconds: float  # for a local model, the call's share of a batch

    def tokens(self, side: str) -> int:
        return self.outcome.get(f"{side}_tokens") or 0


def is_own(call: Call) -> bool:
    """Vendors use HTTPS. A server without it is probably one machine, with room for one model."""
    return str(call.system.endpoint).startswith("http:")


def firsts(calls: Sequence[Call]) -> list[Call]:
    """Each system's first call."""
    found: dict[str, Call] = {}
    for call in calls:
        found.setdefault(call.system.name, call)
    return list(found.values())


def trial_calls(calls: Sequence[Call]) -> list[Call]:
    """The `firsts`. Then one more to a server's last model, to time it once it is loaded."""
    chosen = firsts(calls)
    last = {call.system.endpoint: call for call in chosen if is_own(call)}
    for endpoint, first in last.items():
        there = [call for call in calls if call.system.endpoint == endpoint]
        if len(there) >= _LEAST_FOR_BLOCKS and len({call.system.model for call in there}) > 1:
            chosen += [call for call in there if call.system is first.system][1:2]
    return chosen


def slow_to_load(tried: Sequence[Tried]) -> set[str | None]:
    """The addresses at which a model's first call took far longer than its second."""
    first, slow = dict[str, Tried](), set()
    for warm in (one for one in tried if "error" not in one.outcome):
        cold = first.setdefault(warm.call.system.name, warm)
        usual = warm.seconds * max(1, cold.tokens("completion") / max(warm.tokens("completion"), 1))
        if cold.seconds - usual > _LOADING * max(1, usual):
            slow.add(warm.call.system.endpoint)
    return slow


def in_blocks(calls: Sequence[Call], swapping: set[str | None]) -> list[Call]:
    """At these addresses, each model makes a block of its calls in turn. The blocks double.

    A round starts with the model on which the last one, or the trial, ended.
    """
    made: Counter[tuple[str | None, str]] = Counter()
    places: dict[tuple[str | None, str], int] = {}

    def turn(call: Call) -> tuple[int, int]:
        model = call.system.endpoint, call.system.model
        block = int(math.log2(made[model] / _FIRST_BLOCK + 1))
        made[model] += 1
        place = places.setdefault(model, len(places) + 1) * (model[0] in swapping)
        return block, place if block % 2 else -place

    return sorted(calls, key=turn) if swapping else list(calls)


def account(tried: Sequence[Tried], rest: Sequence[Call]) -> list[str]:
    """Each system's answer, and the calls, tokens and time that the rest would take."""
    first = {one.call.system.name: one for one in reversed(tried)}
    lines = [_answer(one) for one in reversed(first.values())]
    latest = {one.call.system.name: one for one in tried if "error" not in one.outcome}
    if not (rest and latest):
        return lines
    like = [latest.get(call.system.name) or next(iter(latest.values())) for call in rest]
    sent, received = (sum(one.tokens(side) for one in like) for side in ("prompt", "completion"))
    tokens = f"about {_rounded(sent)} tokens in and {_rounded(received)} out, and " * bool(received)
    seconds = sum(one.seconds for one in like)
    time = f"{seconds / 60:,.0f} minutes" if seconds >= 90 else f"{math.ceil(seconds)} s"
    others = f"At that rate, the other {counted(len(rest), 'call')} would take {tokens}{time}"
    served = " one at a time; less if the server takes several at once"
    return [*lines, f"{others}{served if rest[0].system.endpoint else ''}."]


def _answer(tried: Tried) -> str:
    system, outcome = tried.call.system, tried.outcome
    who = listing([system.name])
    if "error" in outcome:
        return f"{who} failed: {outcome['error']}."
    if outcome.get("served_model") not in (None, system.model):
        who += f", served as {listing([outcome['served_model']])},"
    text = listing([outcome["response"]], width=160)
    cut = " It was cut off at the token limit." * (outcome["finish_reason"] == "length")
    took = f" in {tried.seconds:.1f} s" if system.endpoint else ""
    return f"{who} answered{took}: {text}{cut}"


def _rounded(count: int) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
