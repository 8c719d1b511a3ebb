"""What `dkps collect` does with its options."""

import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import click
from tqdm import tqdm

import dkps_core as dkps
from dkps_app.collecting import calls, lists, systems
from dkps_app.collecting.pacing import Pace
from dkps_app.collecting.run import caveats, collect, collect_until, failed, pilot
from dkps_app.collecting.run_file import Call, Outcome, RunFile, appending
from dkps_app.collecting.systems import System
from dkps_app.commands import output
from dkps_app.commands.options import typed
from dkps_core.caveats import Caveat
from dkps_core.display import plan_words
from dkps_core.embedders.endpoint_access import Key, base_address
from dkps_core.errors import InputError, counted, listing
from dkps_core.experiments.rounds import Round
from dkps_core.formatting.escaping import escape
from dkps_core.formatting.numbers import percent

UNFINISHED = 3
_STATUS_SECONDS = 20


def run_command(options: dict[str, Any]) -> None:
    queries = lists.read_queries(options["queries"]) if options["queries"] else {}
    plan = lists.read_plan(options["plan"]) if options["plan"] else None
    asked = _systems(options, plan)
    out, dry = options["out"], options["dry_run"]
    with nullcontext(RunFile(out)) if dry else appending(out) as run:
        if not typed("max_tokens"):
            asked = [_with_its_limit(system, run) for system in asked]
        session = _Session(run, options)
        if options["until"]:
            session.in_rounds(asked, queries)
        elif plan is None:
            session.at_once(calls.for_grid(run, asked, queries, options["replicates"]))
        else:
            todo, short = calls.for_plan(run, asked, plan, queries, saved=True)
            todo, aside = calls.set_aside(run, todo)
            session.notes = (*aside, *short)
            session.at_once(todo)
        session.finish()


def _systems(options: dict[str, Any], plan: list[dict[str, Any]] | None) -> list[System]:
    endpoint = base_address(options["endpoint"]) if typed("endpoint") else None
    served = bool(endpoint or options["systems"])
    names = ("temperature", "top_k", "max_tokens", "seed", "dtype")
    sampling = {name: options[name] for name in names if typed(name) or not served}
    key = Key.from_environment() if endpoint else Key()
    shared = System("", "", endpoint, options["system"], sampling, key=key)
    if options["systems"]:
        found = systems.read_systems(options["systems"], shared)
    elif endpoint and not typed("model"):
        found = systems.named_systems([row["model"] for row in plan or ()], shared)
    else:
        found = systems.named_systems(options["model"], shared)
    if options["contexts"]:
        found = systems.under_contexts(found, lists.read_contexts(options["contexts"]))
    systems.check_systems(found)
    return found


def _with_its_limit(system: System, run: RunFile) -> System:
    """A local run that names no token limit goes on under the one that it began with."""
    if system.endpoint or system.name not in run.fixed:
        return system
    limit = run.systems[system.name].limit or system.limit
    return replace(system, sampling={**system.sampling, "max_tokens": limit})


class _Session:
    """One command's calls, and what it says about them."""

    def __init__(self, run: RunFile, options: dict[str, Any]) -> None:
        self.run, self.options = run, options
        self.made: list[Call] = []
        self.facts: dict[str, Any] = {}
        self.lines: list[str] = []
        self.notes: tuple[Caveat, ...] = ()

    def at_once(self, missing: list[Call]) -> None:
        todo = calls.capped(missing, self.options["max_calls"])
        self.facts = {"n_calls": len(todo), "n_left": len(missing) - len(todo)}
        if self.options["dry_run"]:
            self.lines.append(f"It would make {_described(todo)}.")
        elif todo:
            self._make(todo, None, missing[len(todo) :])
        else:
            self.lines += [] if missing else ["Nothing was missing."]
        if left := self.facts["n_left"]:
            self.lines.append(f"--max-calls leaves {counted(left, 'call')} for another run.")

    def in_rounds(self, asked: list[System], queries: lists.Queries) -> None:
        run, options = self.run, self.options
        first, most = pilot(run, asked, queries), options["max_calls"]
        if most is None:
            grid = len(asked) * len(queries) * options["replicates"]
            cells = (run.cell(one.name, query) for one in asked for query in queries)
            held = sum(one is not Outcome.FAILED for cell in cells for one in cell.values())
            most = max(grid - held, 0)
        cap = f"at most {counted(most, 'call')}, in rounds"
        if options["dry_run"]:
            first = calls.capped(first, most)
            self.facts = {"n_calls": len(first), "max_calls": most}
            self.lines.append(f"It would make {cap}. The first round has {_described(first)}.")
            return
        _say(f"Making {cap}.")
        last = collect_until(
            run,
            asked,
            queries,
            target=options["until"],
            most=most,
            correct_noise=options["correct_noise"],
            make=self._make,
            embed=self._embed,
        )
        self.facts = {"n_calls": len(self.made), "error": last.error, "met": last.ending == "met"}
        self.lines.append(plan_words.ending(last, options["until"]))

    def finish(self) -> None:
        run, failures = self.run, failed(self.run, self.made)
        held = run.count(Outcome.ANSWERED, Outcome.EMPTY)
        notes = (*self.notes, *caveats(run, self.made))
        self.lines += ["Run it again to retry what failed."] * bool(failures)
        output.print_caveats(notes)
        if self.options["as_json"]:
            facts = {"out": str(run.path), "n_responses": held, "n_failed": failures}
            output.print_json(facts | self.facts | {"caveats": notes})
        else:
            holds = [f"{run.path} holds {counted(held, 'response')}."] if run.path.exists() else []
            output.print_text(" ".join([*self.lines, *holds]))
        if failures or self.facts.get("met") is False:
            raise click.exceptions.Exit(UNFINISHED)

    def _make(self, todo: list[Call], step: Round | None, later: Sequence[Call] = ()) -> None:
        before = ""
        if step and step.error is not None:
            before = f"The error may still be {percent(step.error)}. "
        _say(f"{before}Making {_described(todo)}.")
        pace = Pace(*(self.options[name] for name in Pace._fields))
        said = time.monotonic() - _STATUS_SECONDS

        def report(made: int, status: str) -> None:
            nonlocal said
            progress(made, len(todo))
            if status and time.monotonic() - said >= _STATUS_SECONDS:
                said = time.monotonic()
                _say(f"{made:,} of {len(todo):,} made; {status}.")

        show_trial = None if self.made else lambda lines: _say("\n".join(lines))
        with output.progress_bar("Collecting") as progress:
            collect(self.run, todo, pace, report, show_trial, later)
        self.made += todo

    def _embed(self) -> dkps.Study:
        with output.progress_bar("Embedding") as progress:
            try:
                responses = dkps.read_responses(self.run.path)
                return dkps.embed(responses, embedder=self.options["embedder"], progress=progress)
            except InputError as error:
                raise InputError(f"{error} The responses so far are kept.") from error


def _described(todo: list[Call]) -> str:
    if not todo:
        return "0 calls"
    models, queries = {call.system.name for call in todo}, {call.query for call in todo}
    places = dict.fromkeys(call.system.endpoint for call in todo if call.system.endpoint)
    return (
        f"{counted(len(todo), 'call')} to {counted(len(models), 'model')} on "
        f"{counted(len(queries), 'query')}" + (f", at {listing(places)}" if places else "")
    )


def _say(text: str) -> None:
    tqdm.write(escape(text, "terminal"), file=sys.stderr)
