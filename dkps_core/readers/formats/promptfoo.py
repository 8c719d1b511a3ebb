"""promptfoo's JSON, and its CSV in the five layouts that it has had."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from dkps_core.formatting.tables import unguarded
from dkps_core.readers.containers.documents import InputFiles
from dkps_core.readers.containers.file_listing import natural_order
from dkps_core.readers.containers.grids import Table
from dkps_core.readers.containers.json_text import Records
from dkps_core.readers.headers import role_of
from dkps_core.readers.replies import is_blocks, is_reply, replies
from dkps_core.readers.rows_read import RowsRead
from dkps_core.readers.systems import settings_in
from dkps_core.readers.values import as_text, dig, fields, first_of, listed, plain_fields

_LABELS = ("label", "display", "raw")
_SYSTEM = re.compile(r"\[([^\]]+)\] (.*)", re.DOTALL)
_VERDICT = re.compile(r"\[(PASS|FAIL|ERROR)\](?: \((-?[\d.]+)[^)]*\))?\s*")
_REASON = re.compile(r"\n\n(?:Pass |Fail |Error )?Reason: ")
_ABOUT = re.compile(r"(Status|Score|Named Scores|Grader Reason|Comment|Metric: .*?)(?: \(\d+\))?")
# A red-team export adds these after the outputs. They are no variables of a test.
_RED_TEAM = re.compile(
    r"Messages|RedteamHistory|RedteamTreeHistory|pluginId|strategyId|sessionIds?"
)


# A provider, its template, a test's variables, and the rest of what `RowsRead.add` takes.
_Output = tuple[str, str, dict[str, Any], dict[str, Any]]


def read(input_files: InputFiles, rows_read: RowsRead) -> None:
    """A system is a provider with a prompt template, and a query is a set of variables."""
    logs = input_files.take(Records, "promptfoo JSON", _results)
    tables = input_files.take(
        Table, "promptfoo CSV", lambda t: _is_export(t) and not input_files.has_choices(t)
    )
    outputs: list[Any] = [(log, *one) for log in logs for one in _from_json(log)]
    outputs += [(table, *one) for table in tables for one in _from_csv(table)]
    templates = Counter(p for p, _ in {(p, t) for _, p, t, variables, _ in outputs if variables})
    for document, provider, template, variables, row in outputs:
        several = variables and (templates[provider] > 1 or not provider)
        model = (f"[{provider}] {template}" if provider else template) if several else provider
        values = {name: as_text(variables[name]) for name in sorted(variables)}
        text = "\n".join(v if len(values) == 1 else f"{name}: {v}" for name, v in values.items())
        row["extras"] |= {"provider": provider, "template": template if variables else None}
        rows_read.add(document, model=model or "provider", text=text or template, **row)


def _results(document: Records) -> list[Any]:
    """Version 3 wraps the results once more than the versions before it. JSON Lines has none."""
    whole = document.whole
    results = listed(whole, "results", "results") or listed(whole, "results") or document.records
    first = fields(results, 0)
    shaped = isinstance(first.get("prompt"), dict) and first.keys() & {"vars", "testCase"}
    return results if shaped and "success" in first else []


def _from_json(document: Records) -> Iterator[_Output]:
    results = [(*_named(result), result) for result in _results(document)]
    # A provider may be listed several times, each with its own config and `promptIdx`.
    entries = defaultdict(set)
    for name, template, result in results:
        entries[name, template].add(as_text(dig(result, "promptIdx")))
    providers = listed(document.whole, "config", "providers")
    for place, (name, template, result) in enumerate(results, 1):
        listings = sorted(entries[name, template], key=natural_order)
        entry = listings.index(as_text(dig(result, "promptIdx")))
        config = dig([one for one in providers if _provider(one) == name], entry, "config")
        settings = settings_in(dig(result, "prompt", "config")) | settings_in(config)
        response = fields(result, "response")
        output = response.get("output")
        if is_reply(output) or is_blocks(output) or dig(output, 0, "function"):
            message = {"tool_calls": output} if dig(output, 0, "function") else output
            output = "".join(reply.text for reply in replies(message) or ())
        # `error` is also set when only an assertion failed.
        failed = dig(result, "failureReason") == 2 or "output" not in response
        extras = plain_fields(dig(result, "namedScores")) | {
            "score": dig(result, "score"),
            "success": dig(result, "success"),
            "cached": response.get("cached"),
            "finish_reason": response.get("finishReason"),
        }
        row = {
            "place": place,
            "response": as_text(output),
            "error": failed and (response.get("error") or dig(result, "error")),
            "call": dig(result, "id"),
            "extras": extras,
            "settings": settings | {"config": entry + 1 if len(listings) > 1 else None},
        }
        yield name, template, fields(result, "vars") or fields(result, "testCase", "vars"), row


def _named(result: Any) -> tuple[str, str]:
    """A result's provider and template. The first versions wrote both in the prompt's label."""
    name = _provider(dig(result, "provider"))
    template = as_text(first_of(dig(result, "prompt"), _LABELS))
    old = None if name else _SYSTEM.fullmatch(template)
    return (old[1], old[2]) if old else (name, template)


def _provider(provider: Any) -> str:
    return as_text(first_of(provider, ("label", "id")) or provider)


def _system(header: str) -> tuple[str, str] | None:
    """The provider and the template that a header names."""
    if header.startswith("{"):
        try:
            named = json.loads(header)
        except ValueError:
            return None
        header = as_text(first_of(named, _LABELS))
        provider = as_text(dig(named, "provider", "id") or dig(named, "provider"))
        if provider or not _SYSTEM.fullmatch(header):
            return provider, header.removeprefix(f"[{provider}] ")
    found = _SYSTEM.fullmatch(header)
    return (found[1], found[2]) if found else None


def _is_export(table: Table) -> bool:
    plain = {"model", "response"} <= set(map(role_of, table.headers))
    return not plain and any(map(_system, table.headers))


def _from_csv(table: Table) -> Iterator[_Output]:
    # The newest layout repeats the same headers after each system, so they go by position.
    systems: dict[str, dict[str, str]] = {}
    variables = []
    for header in table.headers:
        if _system(header):
            systems[header] = {}
        elif systems and (about := _ABOUT.fullmatch(header)):
            systems[next(reversed(systems))][about[1]] = header
        elif systems and _RED_TEAM.fullmatch(header):
            continue
        elif header != "Description":
            variables.append(header)
    for place, saved in table.numbered():
        cells = {name: unguarded(as_text(cell)) for name, cell in saved.items()}
        for header, columns in systems.items():
            provider, template = _system(header) or ("", "")
            text, status, score = _undecorated(cells[header])
            if "Status" in columns:
                text, status = cells[header], cells[columns["Status"]]
                score = cells.get(columns.get("Score", ""))
            row = {
                "place": place,
                "response": "" if status == "ERROR" else text,
                "error": (text or status) if status == "ERROR" else None,
                "extras": {"score": score, "success": status == "PASS" if status else None},
            }
            yield provider, template, {name: cells[name] for name in variables}, row


def _undecorated(cell: str) -> tuple[str, str, str | None]:
    verdict = _VERDICT.match(cell)
    if not verdict:
        return cell, "", None
    # An empty output leaves the reason straight after the verdict.
    text = "\n\n" + cell[verdict.end() :]
    if reasons := list(_REASON.finditer(text)):
        text = text[: reasons[-1].start()]
    if verdict[1] == "FAIL" and not verdict[0].endswith("\n"):  # the reason comes first
        text = re.split(r"\n---(?:\n|$)", text, maxsplit=1)[-1]
    return text.strip(), verdict[1], verdict[2]
