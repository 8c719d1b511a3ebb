"""Which calls a file still lacks, and the order in which to make them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, groupby, islice
from typing import Any

from dkps_app.collecting.lists import Queries
from dkps_app.collecting.run_file import Call, Outcome, RunFile
from dkps_app.collecting.systems import System
from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, counted, listing

MOST_CALLS = 2_000_000

_PLANNED_AS = "planned_as"
_BARE_ID = re.compile(r"(query |[\w./-]*)\d+")


def for_grid(
    run: RunFile,
    systems: list[System],
    queries: Queries,
    replicates: int,
    *,
    again_if_empty: bool = False,
) -> list[Call]:
    """What is missing from every system's `replicates` responses to every query."""

    def numbers(cell: Mapping[int, Outcome]) -> Iterator[int]:
        if again_if_empty:
            return _topping_up(cell, 0, replicates)
        return _unfinished(cell, range(replicates))

    _check_size(len(systems) * len(queries) * replicates)
    run.check_unchanged(systems)
    return _interleaved(
        Call(system, query, info or run.queries.get(query, {}), number)
        for query, info in run.as_saved(queries).items()
        for system in systems
        for number in numbers(run.cell(system.name, query))
    )


def for_plan(
    run: RunFile,
    systems: list[System],
    rows: Sequence[Mapping[str, Any]],
    spare: Queries,
    *,
    saved: bool = False,
) -> tuple[list[Call], tuple[Caveat, ...]]:
    """What is missing from a planner's table. Its new queries are the unasked ones in `spare`.

    saved: the table may be run again. A new query's rows then keep its name in the table, so that
        a resumed run asks the same one.
    """
    _check_size(sum(row["calls"] for row in rows))
    by_name = {system.name: system for system in systems}
    if unknown := list(dict.fromkeys(row["model"] for row in rows if row["model"] not in by_name)):
        raise InputError(
            f"The plan has calls for {listing(unknown)}, and the systems given are "
            f"{listing(by_name)}. Describe them all with --systems, or remove those rows."
        )
    run.check_unchanged(systems)
    spare = run.as_saved(spare)
    known = run.queries | {query: info for query, info in spare.items() if info}
    _refuse_bare_ids(rows, {*run.queries, *spare})
    chosen = {info.get(_PLANNED_AS): query for query, info in run.queries.items() if saved}
    listed = {row["text"] for row in rows}
    unasked = (query for query in spare if query not in run.queries and query not in listed)
    calls, lacking = {}, set()
    for row in rows:
        name, query = row["query"], row["text"]
        info = known.get(query, {})
        if not query:
            query = chosen[name] = chosen.get(name) or next(unasked, "")
            info = known.get(query, {}) | ({_PLANNED_AS: name} if saved else {})
        if not query:
            lacking.add(name)
            continue
        for number in _topping_up(run.cell(row["model"], query), row["have"], row["calls"]):
            calls[row["model"], query, number] = Call(by_name[row["model"]], query, info, number)
    wants = f"The plan also wants {counted(len(lacking), 'new query')}."
    note = Caveat("too_few_queries", f"{wants} Give a list with --queries, and run it again.")
    return _interleaved(calls.values()), (note,) if lacking else ()


def set_aside(run: RunFile, calls: list[Call]) -> tuple[list[Call], tuple[Caveat, ...]]:
    """The calls without those that always come back empty or refused, and a word on those."""
    kept, aside = list[Call](), list[Call]()
    for call in calls:
        (aside if run.is_futile(call.system.name, call.query) else kept).append(call)
    queries = dict.fromkeys(call.query for call in aside)
    note = (
        f"{counted(len(queries), 'prompt')} always came back empty or refused from "
        f"{listing(dict.fromkeys(call.system.name for call in aside), most=3)}, so those calls "
        f"are set aside: {listing(queries, most=5)}."
    )
    return kept, (Caveat("set_aside", note),) if aside else ()


def capped(calls: list[Call], most: int | None) -> list[Call]:
    """At most so many calls, ending where every model has had its turn on a query."""
    if most is None or len(calls) <= most:
        return calls
    kept: list[Call] = []
    for _, group in groupby(calls, lambda call: (call.replicate, call.query)):
        turn = list(group)
        if len(kept) + len(turn) > most:
            break
        kept += turn
    return kept or calls[:most]


def _interleaved(calls: Iterable[Call]) -> list[Call]:
    """Every query once, then every query again, with the models taking turns on each.

    So the hour of a call is not confounded with its model, and a stopped run can be mapped.
    """
    calls = list(calls)
    place = {query: at for at, query in enumerate(dict.fromkeys(call.query for call in calls))}
    return sorted(calls, key=lambda call: (call.replicate, place[call.query]))


def _unfinished(cell: Mapping[int, Outcome], numbers: Iterable[int]) -> Iterator[int]:
    return (number for number in numbers if cell.get(number, Outcome.FAILED) is Outcome.FAILED)


def _topping_up(cell: Mapping[int, Outcome], have: int, calls: int) -> Iterator[int]:
    """Replicates that the plan counted in other files take the lowest numbers."""
    elsewhere = min([have, *cell])
    answered = sum(outcome is Outcome.ANSWERED for outcome in cell.values())
    return islice(_unfinished(cell, count(elsewhere)), max(have + calls - elsewhere - answered, 0))


def _refuse_bare_ids(rows: Sequence[Mapping[str, Any]], asked: set[str]) -> None:
    for row in rows:
        text = row["text"]
        if text == row["query"] and text not in asked and _BARE_ID.fullmatch(text):
            raise InputError(
                f"The plan knows the query {listing([text])} only by its id. Put each query's "
                "words in the plan's `text` column."
            )


def _check_size(calls: int) -> None:
    if calls > MOST_CALLS:
        raise InputError(
            f"That is {calls:,} calls, and one file takes {MOST_CALLS:,}. Ask for fewer."
        )
