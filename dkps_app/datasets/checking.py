"""The health check of a data set, or of the part of it that a page or a report shows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dkps_core.store.responses import ResponseSet
from dkps_core.study import Study

if TYPE_CHECKING:
    from dkps_core.health import Health

CHECK, CHECKING = "check", "Checking the responses"


def health_of(
    responses: ResponseSet, options: Mapping[str, Any], shown: Study | None = None
) -> "Health":
    """Check under a data set's options, and only what is `shown`, if that is less.

    A finding is gone once a rule for missing responses answers it.
    """
    from dkps_core.health import check_health  # imports SciPy: no page should wait

    queries, rule = options.get("queries"), {"missing": options.get("missing")}
    if shown and shown.counts.sum() != len(responses) and (part := shown.responses) is not None:
        if len(part.query_info) < len(responses.query_info):
            queries = None  # those that are left out are not absent
        responses = replace(part, studies=(shown,))
    asked = queries and list(map(tuple, queries))
    health = check_health(responses, queries=asked, replicates=options.get("replicates"))
    findings = (one for one in health.findings if all(fix.options != rule for fix in one.remedies))
    return replace(health, findings=tuple(findings))
