"""`dkps check`."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dkps_app.commands import options, output
from dkps_app.commands.output_files import output_option, write_output
from dkps_app.commands.read_options import Source, reading_options
from dkps_core.display.remedies import as_flags, worded
from dkps_core.errors import InputError, counted, listing

if TYPE_CHECKING:
    from dkps_core.health import Finding, Health
    from dkps_core.store.responses import ResponseSet

_ROWS, _COLUMNS = 12, 50


def _share(_: click.Context, __: click.Parameter, given: str) -> float:
    try:
        return float(given.removesuffix("%")) / (100 if given.endswith("%") else 1)
    except ValueError:
        raise InputError(f"--tolerate takes a share, such as 2%, not {listing([given])}.") from None


@click.command("check")
@reading_options
@click.option(
    "--queries",
    type=options.FILE,
    help="What every model was asked: a query or an id on each line, or a table of them.",
)
@click.option("--replicates", type=click.IntRange(1), help="How often each query was asked.")
@click.option(
    "--tolerate",
    metavar="SHARE",
    default="5%",
    callback=_share,
    help="The share of a model's calls that may be absent, failed, broken or doubled.",
)
@output_option("--out", ".md", help="Also write the result as one page of Markdown.")
@output_option(
    "--left-out",
    ".csv",
    help="Write the rows that were left out, with their reasons, to this CSV file.",
)
@output.json_option
def command(
    source: Source,
    queries: Path | None,
    replicates: int | None,
    tolerate: float,
    out: Path | None,
    left_out: Path | None,
    as_json: bool,
) -> None:
    """Say whether a batch of responses is sound, without embedding it.

    \b
    Exit status:
      0  no problem; there may be notes
      1  a problem
      2  the input cannot be used
    """
    from dkps_app.collecting.lists import read_asked
    from dkps_core.display.health_page import markdown
    from dkps_core.formatting.tables import to_csv
    from dkps_core.health import check_health
    from dkps_core.readers import account

    asked = read_asked(queries) if queries else None
    responses = source.read()
    health = check_health(responses, queries=asked, replicates=replicates, tolerate=tolerate)
    reasons = responses.left_out["reason"].value_counts(sort=False).to_dict()
    if left_out is not None:
        write_output(left_out, to_csv(responses.left_out))
    if out is not None:
        write_output(out, markdown(health))
    output.print_caveats(health.caveats)
    if as_json:
        files = responses.files.rename(columns=lambda name: name.replace(" ", "_"))
        extra = {"kind": responses.kind, "left_out": reasons, "files": files.to_dict("records")}
        output.print_json(
            _health_as_json(health) | extra | {"mapping": responses.mapping.choices()}
        )
    else:
        output.print_text(textwrap.fill(health.sentence, 100))
        output.print_text("\n" + "\n".join(account(responses)))
        if health.profile:
            output.print_text("\n  ".join(["\nProfile:", *health.profile.lines]))
        if health.n_queries < health.n_queries_any:
            _print_coverage(responses)
        for finding in health.findings:
            _print_finding(finding)
        output.print_text("\n" + textwrap.fill(health.rule, 100))
    click.get_current_context().exit(0 if health.passed else 1)


def _health_as_json(health: "Health") -> dict[str, Any]:
    return vars(health) | {
        "passed": health.passed,
        "findings": [_as_json(finding) for finding in health.findings],
        "profile": health.profile and asdict(health.profile),
    }


def _as_json(finding: "Finding") -> dict[str, Any]:
    remedies = [asdict(r) | {"flags": as_flags(r.options)} for r in finding.remedies]
    return asdict(finding) | {"advice": worded(finding.advice, "terminal"), "remedies": remedies}


def _print_coverage(responses: "ResponseSet") -> None:
    import numpy as np

    n, m = len(responses.models), len(responses.queries)
    cell_model, cell_query = responses.answered_cells()
    answered = np.bincount(cell_model, minlength=n)
    runs = np.array_split(
        np.argsort(np.bincount(cell_query, minlength=m), kind="stable"), min(m, _COLUMNS)
    )
    output.print_text("\nCoverage by query (# answered, + partly, . missing):")
    names = [" ".join(name.split())[-36:] for name in responses.models]
    shown = np.argsort(answered, kind="stable")[:_ROWS]
    width = max(len(names[i]) for i in shown)
    for i in shown:
        has = np.isin(np.arange(m), cell_query[cell_model == i])
        marks = "".join("#" if has[run].all() else "+" if has[run].any() else "." for run in runs)
        output.print_text(f"  {names[i]:<{width}}  {marks}  {answered[i]:,}/{m:,}")
    if n > _ROWS:
        output.print_text(f"  and {counted(n - _ROWS, 'more model')}, with no fewer")


def _print_finding(finding: "Finding") -> None:
    def paragraph(text: str, mark: str = "") -> None:
        indents = {"initial_indent": f"  {mark}", "subsequent_indent": " " * (2 + len(mark))}
        output.print_text(textwrap.fill(text, 100, break_on_hyphens=False, **indents))  # type: ignore[arg-type]

    output.print_text(f"\n{finding.severity.upper()}: {finding.title}")
    paragraph(finding.meaning)
    for example in finding.examples:
        paragraph(f"{example.place}: {example.text}" if example.place else example.text, "- ")
    if finding.advice:
        paragraph(worded(finding.advice, "terminal"))
    for remedy in finding.remedies:
        where = " (on dkps map and the commands like it)" if "missing" in remedy.options else ""
        output.print_text(f"  > {remedy.label}: {as_flags(remedy.options)}{where}")
