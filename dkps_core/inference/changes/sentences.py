"""What `diff` found, in words that a team lead can read."""

from typing import Any

import numpy as np
import pandas as pd

from dkps_core.caveats import of_kind
from dkps_core.errors import counted, listing
from dkps_core.formatting.numbers import number, percent
from dkps_core.inference.changes.effects import DISTANCES, SHARES
from dkps_core.inference.changes.findings import ChangeFindings

# What a reader wants to hear first.
_ORDER = (
    "failures",
    "score",
    "refusals",
    "length",
    "relevance",
    "formatting",
    "randomness",
    "content",
    "shift",
)
MEANINGS = {
    "content": "How far apart the answers to one query are, beyond their own randomness",
    "shift": "How far the answers moved in one direction across queries",
    "randomness": "The mean distance between two answers to one query",
    "relevance": "1 when every answer matches its own query better than any other",
    "length": "The typical number of characters (geometric mean)",
    "failures": "The share of answers that are absent, empty, an API error, cut off or a loop",
    "refusals": "The share of answers that decline the request",
    "formatting": "The share of answers with bold, headings, lists, code, LaTeX or an open ending",
    "score": "The mean of the files' own score, failed responses included",
}
_GATE = {
    "within": "Within the tolerances: {new} stays close enough to {old}",
    "past": "Past the tolerances: {new} moved too far from {old}",
    "inconclusive": "Cannot say whether {new} is within the tolerances of {old}",
}
RESULTS = ("differs", "only on these queries", "nothing found")
_TOPICS_NAMED = 3


def headline(found: ChangeFindings) -> str:
    """One verdict, and what was compared."""
    old, new = labels(found, always=True)
    changed = found.changed and not of_kind(found.doubts, "other_traffic")
    exact = np.isnan(found.p_value)
    if found.gate:
        forms = [_GATE[found.gate].format(old=old, new=new)] * 2
    elif exact:
        same = "differ" if found.changed else "give the same outputs, up to rounding"
        forms = [f"{old} and {new} {same}"] * 2
    elif changed:
        forms = [f"Changed: {new} responds differently from {old}", f"{old} and {new} differ"]
    elif found.doubts:
        forms = [
            f"Cannot say whether {new} changed from {old}",
            f"Cannot say whether {old} and {new} differ",
        ]
    else:
        forms = [
            f"No change found from {old} to {new}",
            f"No difference found between {old} and {new}",
        ]
    facts = [counted(found.n_queries, "input")] if exact else _compared(found)
    if not (exact or found.gate) and (changed or not found.doubts):
        facts.insert(0, f"p = {found.p_value:.2g}")
    return f"{forms[not found.versions]} ({'; '.join(facts)})."


def _compared(found: ChangeFindings) -> list[str]:
    compared, total = found.n_queries - found.n_failed, found.n_queries + found.n_left_out
    facts = [f"{compared:,} of " * (compared < total) + counted(total, "query")]
    if found.n_failed:
        facts.append(f"{found.n_failed:,} failed")
    if found.n_failed_responses > found.n_failed:
        facts.append(f"{found.n_failed_responses:,} of {found.n_responses:,} responses failed")
    if found.n_left_out:
        facts.append(f"{found.n_left_out:,} put to one side only")
    return facts


def details(found: ChangeFindings) -> list[str]:
    rows = in_order(found.measures.reset_index())
    lines: list[str] = [*found.doubts] if found.status == "unsure" else []
    lines += _gate_sentences(found, rows) if found.gate else []
    if np.isnan(found.p_value):
        return lines + _exact_sentences(found, next(rows.itertuples()))
    lines += [_moved(found, row) for row in _found(found, rows).itertuples()]
    failures = rows.set_index("measure").reindex(["failures"]).iloc[0]
    if "score" in found.measures.index and (failures["old"] > 0 or failures["new"] > 0):
        old, new = labels(found, always=True)
        lines.append(
            f"The score counts the failures: {_percent(failures['old'])} of the responses of {old} "
            f"and {_percent(failures['new'])} of those of {new}."
        )
    lines += _topic_sentences(found) + _word_sentences(found)
    if not (found.changed or found.doubts or found.gate):
        lines.append(_could_be_missed(found, rows))
    if not found.paired:
        lines.append(
            "The two sides were asked different queries. The test assumes that both are random "
            "samples of the same traffic."
        )
    elif "content" not in found.measures.index and not found.changed:
        lines.append(
            "With one independent response a query, different content looks like randomness. A "
            f"rerun of {labels(found, always=True)[0]} would sharpen the test."
        )
    return lines


def labels(found: ChangeFindings, always: bool = False) -> tuple[str, str]:
    """What to call the sides: "Old" and "New" for runs of one model, or else by their names."""
    if found.versions and not always:
        return "Old", "New"
    return listing([found.old], width=200), listing([found.new], width=200)


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sort_values("measure", key=lambda names: names.map(_ORDER.index), kind="stable")


def notable(found: ChangeFindings) -> pd.DataFrame:
    """The topics' rows that show a change, or are past a tolerance."""
    topics = found.topics
    return in_order(
        topics[topics.index.isin(_found(found, topics).index) | (topics.get("gate") == "past")]
    )


def failures_block(measures: pd.DataFrame, alpha: float) -> bool:
    """Whether failures rose and have no tolerance of their own."""
    if "failures" not in measures.index:
        return False
    row = measures.loc["failures"]
    return bool(row["p"] <= alpha and row["change"] > 0 and pd.isna(row["tolerance"]))


def results(found: ChangeFindings, rows: pd.DataFrame) -> np.ndarray:
    """For each row, one of RESULTS. The test is about these queries, the interval about all."""
    here = rows.index.isin(_found(found, rows).index)
    return np.select([rows["moved"].astype(bool), here], RESULTS[:2], RESULTS[2])


def readable(found: ChangeFindings, rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `measures` or `topics` as text."""
    names = ["Measure", *labels(found), "Change" if found.versions else "Difference"]
    names += [f"{100 * found.level:g}% interval", "p", "Result"] + ["Tolerance"] * ("gate" in rows)
    records = []
    for row, result in zip(rows.itertuples(), results(found, rows).tolist(), strict=True):
        record = [row.topic] if "topic" in rows else []
        record += [_name(row), _level(found, row, row.old), _level(found, row, row.new)]
        record += [_amount(found, row, row.change), _interval(found, row)]
        record += [f"{row.p:.2g}".replace("nan", "–"), result]
        if "gate" in rows:
            record.append("" if pd.isna(row.gate) else f"{_limit(found, row)}: {row.gate}")
        records.append(record)
    return pd.DataFrame(records, columns=[str(found.by).capitalize()] * ("topic" in rows) + names)


def _found(found: ChangeFindings, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["p"] <= round(1 - found.level, 12)]


def _name(row: Any) -> str:
    return f"{row.measure} ({row.detail})" if row.detail and (row.old or row.new) else row.measure


def _is_share(found: ChangeFindings, row: Any) -> bool:
    return row.measure in SHARES or (row.measure == "score" and found.right_or_wrong)


def _percent(share: float) -> str:
    """A fall of 99.7% is not one of 100%."""
    return f"{share:.1%}" if 0.99 < abs(share) < 1 else percent(share).replace(".0%", "%")


def _level(found: ChangeFindings, row: Any, value: float) -> str:
    if row.measure == "length":
        return f"{value:,.0f}"
    return _percent(value) if _is_share(found, row) else number(value)


def _amount(found: ChangeFindings, row: Any, value: float, unit: bool = True) -> str:
    if row.measure in DISTANCES:
        return number(value)
    value = round(value, 3) + 0.0 if row.measure == "relevance" else value
    size = number(abs(value))
    if row.measure == "length":
        size = _percent(abs(value))
    elif _is_share(found, row):
        size = _percent(min(abs(value), 1))[:-1]
        size += (" point" if size == "1" else " points") * unit
    return size if value == 0 else f"{'+' if value > 0 else '−'}{size}"


def _interval(found: ChangeFindings, row: Any) -> str:
    if not np.isfinite([row.low, row.high]).all() or row.high > 1e300:
        return "unknown"
    return f"{_amount(found, row, row.low, unit=False)} to {_amount(found, row, row.high)}"


def _limit(found: ChangeFindings, row: Any) -> str:
    sign = {"both": "±", "rise": "+", "fall": "−"}[row.bounds]
    return _amount(found, row, row.tolerance).replace("+", sign)


def _moved(found: ChangeFindings, row: Any) -> str:
    up, (first, second) = row.change > 0, labels(found, always=True)
    old, new = _level(found, row, row.old), _level(found, row, row.new)
    sure = f"{100 * found.level:g}% interval {_interval(found, row)}"
    sure = sure if row.moved else "on these queries; too few to say so of others"
    went = f"{'rose' if up else 'fell'} from {old} to {new} ({sure})"
    answers = "Answers"
    if not found.versions:
        went = f"is {old} for {first} and {new} for {second} ({sure})"
        answers = f"The answers of {second}"
    size = f"distance {number(row.change)}, {sure}"
    if row.measure == "content" and "randomness" in found.measures.index:
        usual = number(found.measures["old"]["randomness"])
        size += f"; for scale, two answers of {first} to one query lie {usual} apart"
    match row.measure:
        case "length":
            by = f"{_percent(abs(row.change))} {'longer' if up else 'shorter'}"
            if row.change > 2:
                by, ends = f"{number(row.change + 1)} times as long", _interval(found, row)
                sure = sure.replace(ends, f"{number(row.low + 1)} to {number(row.high + 1)} times")
            return f"{answers} are {by}: typically {new} characters, against {old} ({sure})."
        case "failures":
            return f"The share of failures (absent, empty, errors, cut off or looping) {went}."
        case "score":
            return f"The score {went}."
        case "refusals":
            return f"The share of refusals {went}."
        case "formatting":
            return f"The share of answers with {row.detail} {went}."
        case "relevance":
            return f"{answers} fit their own query {'better' if up else 'worse'}: relevance {went}."
        case "randomness":
            return f"{answers} vary {'more' if up else 'less'}: the distance between two {went}."
        case "content":
            return f"The content of the answers differs by more than their randomness ({size})."
    example = ", as with another style or stock phrase" if found.kind == "text" else ""
    return f"The answers differ in the same way across queries{example} ({size})."


def _exact_sentences(found: ChangeFindings, row: Any) -> list[str]:
    lines = []
    if found.changed:
        sure = f"{100 * found.level:g}% interval {_interval(found, row)}, over inputs like these"
        lines.append(f"Their distance is {number(row.change)} ({sure}).")
    if found.changed and not np.isnan(found.top_label_share):
        lines.append(f"The top label differs on {_percent(found.top_label_share)} of the inputs.")
    return [*lines, "These outputs were not sampled, so they have no noise and need no test."]


def _could_be_missed(found: ChangeFindings, rows: pd.DataFrame) -> str:
    bounds = [
        f"{row.measure} up to a distance of {number(row.high)}"
        if row.measure in DISTANCES
        else f"{row.measure} {_interval(found, row)}"
        for row in rows.itertuples()
        if row.measure in ("score", "failures", "length", "content")
        or (row.measure == "shift" and "length" not in found.measures.index)
    ]
    return (
        f"That does not show that they are equal. Differences this large could have been missed "
        f"({100 * found.level:g}% intervals): {'; '.join(bounds)}."
    )


def _gate_sentences(found: ChangeFindings, rows: pd.DataFrame) -> list[str]:
    lines = []
    for row in rows[rows["gate"].notna()].itertuples():
        start = f"The change in {_name(row)}, {_interval(found, row)},"
        limit = f"its tolerance of {_limit(found, row)}"
        if row.measure == "score" and not found.right_or_wrong:
            limit += " on a scale of {:g} to {:g}".format(*found.score_scale)
        if row.gate != "inconclusive":
            lines.append(f"{start} is {row.gate} {limit}.")
            continue
        advice = "More queries may not settle it."
        if np.isfinite(row.queries_needed):
            rough = float(f"{row.queries_needed:.2g}")
            advice = f"About {rough:,.0f} queries in all would probably settle it."
        elif _interval(found, row) == "unknown" or found.n_queries < 2:
            start, advice = f"The change in {_name(row)}", "Add more queries."
        lines.append(f"{start} may be within {limit} or past it. {advice}")
    if failures_block(found.measures, round(1 - found.level, 12)):
        lines.append("Failures rose, which fails the gate unless they have a tolerance too.")
    if "gate" in found.topics:
        lines += [
            f"On {listing([row.topic])}, the change in {_name(row)}, {_interval(found, row)}, is "
            f"past its tolerance of {_limit(found, row)}."
            for row in found.topics[found.topics["gate"] == "past"].head(_TOPICS_NAMED).itertuples()
        ]
    return lines


def _topic_sentences(found: ChangeFindings) -> list[str]:
    if found.by is None or not found.changed:
        return []
    moved, total = in_order(_found(found, found.topics)), found.topics["topic"].nunique()
    if moved.empty:
        return [f"No one {found.by} shows it by itself."]
    lines, everywhere, second = [], [], labels(found)[1]
    verbs = ("differs", f"is higher for {second}", f"is lower for {second}")
    verbs = ("changed", "rose", "fell") if found.versions else verbs
    for name, rows in moved.groupby("measure", sort=False):
        rows = rows.sort_values("change", key=abs, ascending=False)
        signs = np.sign(rows["change"]) if name not in DISTANCES else rows["change"] * 0
        if len(rows) == total and signs.nunique() == 1 and name != "score":
            everywhere.append(str(name))
            continue
        parts = [
            f"{verbs[int(sign)]} on {_topics_named(found, some)}"
            for sign, some in rows.groupby(signs)
        ]
        subject = {"score": "the score", "shift": "the direction of the answers"}.get(name, name)
        lines.append(f"By {found.by}, {subject} {' and '.join(parts)}.")
    if everywhere:
        lines.append(f"These differ in every {found.by}: {', '.join(everywhere)}.")
    return lines


def _topics_named(found: ChangeFindings, rows: pd.DataFrame) -> str:
    named, link = [], "to" if found.versions else "and"
    for row in rows.head(_TOPICS_NAMED).itertuples():
        levels = f"{_level(found, row, row.old)} {link} {_level(found, row, row.new)}"
        detail = f"{row.detail}: " if row.detail else ""
        named.append(listing([row.topic]) + f" ({detail}{levels})" * (row.measure not in DISTANCES))
    return ", ".join(named) + (f" and {len(rows) - len(named)} more" * (len(rows) > len(named)))


def _word_sentences(found: ChangeFindings) -> list[str]:
    came = found.words["new"] > found.words["old"]
    verbs = ("came", "went") if found.versions else [f"{n} uses more" for n in labels(found)[::-1]]
    link = "to" if found.versions else "and"
    return [
        f"Words that {verb}, as shares of the answers: "
        + ", ".join(
            f"{listing([row.term])} ({row.old:.0%} {link} {row.new:.0%})"
            for row in some.itertuples()
        )
        + "."
        for verb, some in zip(verbs, (found.words[came], found.words[~came]), strict=True)
        if len(some)
    ]
