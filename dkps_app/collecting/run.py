"""Making a list of calls, or rounds of them until the map is precise enough."""

import hashlib
from collections.abc import Callable, Sequence

from dkps_app.collecting import trial
from dkps_app.collecting.calls import capped, for_grid, for_plan
from dkps_app.collecting.lists import Queries
from dkps_app.collecting.local import LocalAsker
from dkps_app.collecting.pacing import Pace
from dkps_app.collecting.run_file import Call, Outcome, RunFile
from dkps_app.collecting.served import Asker
from dkps_app.collecting.systems import System
from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, counted, listing
from dkps_core.experiments.rounds import PILOT_QUERIES, PILOT_REPLICATES, Round, next_round
from dkps_core.study import Study


def collect(
    run: RunFile,
    calls: list[Call],
    pace: Pace,
    progress: Callable[[int, str], None],
    show_trial: Callable[[list[str]], None] | None = None,
    later: Sequence[Call] = (),
) -> None:
    """Make the calls. If `progress` raises, the run ends, and its finished calls are kept.

    progress: is told the number made, and why none is arriving. later: these count in the estimate.
    """

    def report(made: int, status: str = "") -> None:
        run.sync()
        progress(made, status)

    report(0)
    served = [call for call in calls if call.system.endpoint]
    local = [call for call in calls if not call.system.endpoint]
    asker, runner = Asker(run, pace, report), LocalAsker(run, local)
    if len(calls) + len(later) > (pace.concurrency or 1):
        tried, served = asker.try_each(served)
        if show_trial:
            tried += runner.try_each()
            done = {id(one.call) for one in tried}
            rest = [call for call in (*calls, *later) if id(call) not in done]
            show_trial([*trial.account(tried, rest), *_ignored(run, calls)])
    asker.make(served)
    report(asker.made)
    for made in runner.make():
        report(asker.made + made)


def failed(run: RunFile, calls: list[Call]) -> int:
    """How many of these calls ended in failure."""
    outcomes = (run.cell(call.system.name, call.query).get(call.replicate) for call in calls)
    return sum(outcome is Outcome.FAILED for outcome in outcomes)


def caveats(run: RunFile, made: list[Call]) -> tuple[Caveat, ...]:
    """What a reader of the file should know, after these calls."""
    notes = [
        Caveat(
            "several_served_names",
            f"The server answered for {listing([name])} under several names: "
            f"{listing(sorted(served))}. If they are different models, separate them with "
            '`split_by="served_model"`.',
        )
        for name, served in run.served.items()
        if len(served) > 1
    ]
    if failures := failed(run, made):
        text = f"{counted(failures, 'call')} failed, the last with {run.last_error}."
        notes.append(Caveat("failed_calls", text))
    return (*notes, *_ignored(run, made))


def _ignored(run: RunFile, calls: list[Call]) -> tuple[Caveat, ...]:
    names = dict.fromkeys(call.system.name for call in calls if run.ignored[call.system.name])
    settings = sorted({setting for name in names for setting in run.ignored[name]})
    text = (
        f"Ollama ignores {listing(settings)} in these requests, so {listing(names, most=3)} "
        "answered without. Set such parameters in a Modelfile."
    )
    return (Caveat("ignored_settings", text),) if names else ()


def pilot(run: RunFile, systems: list[System], queries: Queries) -> list[Call]:
    """What is missing from the first round, which is the same whatever the target."""
    if len(systems) < 2 or len(queries) < 3:
        raise InputError("The error of a map needs at least 2 models and 3 queries. Add some.")
    first = dict(list(_shuffled(run, queries).items())[:PILOT_QUERIES])
    return for_grid(run, systems, first, PILOT_REPLICATES)


def collect_until(
    run: RunFile,
    systems: list[System],
    queries: Queries,
    *,
    target: float,
    most: int,
    correct_noise: bool,
    make: Callable[[list[Call], Round | None], None],
    embed: Callable[[], Study],
) -> Round:
    """Plan and `make` rounds of calls, at most `most` in all. Gives the last look at the map."""
    queries = run.as_saved(queries)
    calls, step, names = capped(pilot(run, systems, queries), most), None, [s.name for s in systems]
    while True:
        if calls:
            make(calls, step)
        most -= len(calls)
        # A query that some model was asked and did not answer would be asked in every round.
        usable = {q for q in run.queries if not any(_unanswered(run, name, q) for name in names)}
        answered = {n for n in names for q in usable if Outcome.ANSWERED in run.cell(n, q).values()}
        if len(answered) < len(names):
            return Round("cap" if most < len(names) else "failures")
        study = embed()
        kept = study.query_info.index[study.query_info["text"].isin(usable)].tolist()
        spare = {q: info for q, info in _shuffled(run, queries).items() if q not in run.queries}
        step = next_round(
            study.select(models=names, queries=kept),
            target=target,
            budget=most,
            spare_queries=len(spare),
            correct_noise=correct_noise,
        )
        if step.ending:
            return step
        if calls and failed(run, calls) == len(calls):
            return Round("failures", step.error)
        calls = capped(for_plan(run, systems, step.calls, spare)[0], most)
        if not calls:
            return Round("failures", step.error)


def _unanswered(run: RunFile, name: str, query: str) -> bool:
    outcomes = run.cell(name, query).values()
    return bool(outcomes) and Outcome.ANSWERED not in outcomes


def _shuffled(run: RunFile, queries: Queries) -> Queries:
    """Those in the file, then the others at random: a list sorted by topic would mislead a plan."""
    order = sorted(
        queries, key=lambda q: (q not in run.queries, hashlib.sha256(q.encode()).digest())
    )
    return {query: queries[query] for query in order}
