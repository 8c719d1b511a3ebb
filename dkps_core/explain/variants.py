"""The same study made another way: stripped, with another embedder, or from another column."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dkps_core._engine.types import FloatArray, Progress
from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, check_choice, counted, listing
from dkps_core.explain.features import response_columns
from dkps_core.explain.stripping import STRIPPERS
from dkps_core.store.metadata import as_labels
from dkps_core.store.responses import ResponseSet
from dkps_core.study import Study

Reading = Literal["number", "category", "text"]

# Dropping a response with nothing left would hide that the model never reached an answer.
NOTHING = "(nothing)"
_LONGEST_CATEGORY = 60  # the median length in characters, above which a column is free text


def remake(
    study: Study,
    *,
    strip: str | Sequence[str] = (),
    embedder: Any = None,
    progress: Progress | None = None,
) -> Study:
    """Embed the responses again, by default as the study did.

    strip: "markdown", "reasoning" or both, to be taken out of the texts first.
    """
    from dkps_core.embedders import rebuild  # slow to import, and seldom needed
    from dkps_core.embedders.run import embed

    if (responses := study.responses) is None:
        raise InputError("This study holds only vectors, so it cannot be embedded again.")
    if embedder is None:
        embedder = rebuild(study.provenance.get("embedder"), responses)
    if strip:
        responses = _stripped(responses, [strip] if isinstance(strip, str) else strip)
    # Under its own embedder, the study's vectors serve for the texts that stay as they were.
    return embed(replace(responses, studies=(study,)), embedder=embedder, progress=progress)


def column_study(
    study: Study,
    column: str,
    *,
    read_as: Reading | None = None,
    embedder: Any = "words",
    progress: Progress | None = None,
) -> Study:
    """A study of another column of the responses, such as the score or the extracted answer.

    read_as: a "number" is its own vector, and responses without one are left out. A "category"
        has an axis for each value, and a blank is a value. A "text" goes to `embedder`.
    """
    if study.table is None or column not in (columns := response_columns(study)):
        there = f"Those that do: {listing(columns)}." if study.table is not None and columns else ""
        raise InputError(f"No column {listing([column])} varies between responses. {there}".strip())
    read_as = read_as or readings(study.table[column])[0]
    check_choice(f"read_as, for {listing([column])},", read_as, readings(study.table[column]))
    table, caveats = study.table, []
    if read_as == "number":
        numbers = _numbers(table[column])
        if blank := int(numbers.isna().sum()):
            text = f"Left out {counted(blank, 'response')} with no {listing([column])}."
            caveats.append(Caveat("blank_values", text))
        table, numbers = table[numbers.notna()], numbers.dropna()
    labels = as_labels(table[column]).str.strip().replace("", np.nan).pipe(as_labels)
    asked = study.query_info.index.isin(table["query"])
    responses = ResponseSet(
        table.assign(response=labels),
        study.model_info[study.model_info.index.isin(table["model"])],
        study.query_info[asked],
        caveats=tuple(caveats),
        groups=None if study.groups is None else study.groups[asked],
    )
    if read_as == "text":
        from dkps_core.embedders.run import embed

        return embed(responses, embedder=embedder, progress=progress)
    if read_as == "number":
        # Vectors are float32, which would lose the differences between large numbers.
        return Study.from_responses(responses, (numbers - numbers.median()).to_numpy()[:, None])
    return Study.from_responses(responses, _one_hot(labels, table["query"]))


def readings(values: pd.Series) -> list[Reading]:
    """The ways in which a column can be mapped, the likeliest first."""
    if pd.api.types.is_numeric_dtype(values.infer_objects()):
        return ["number", "category"]
    texts = values.dropna().astype(str)
    texts = texts[texts.str.strip() != ""]
    ways: list[Reading] = ["category", "text"]
    if texts.str.len().median() > _LONGEST_CATEGORY:
        ways.reverse()
    return [*ways, "number"] if _numbers(texts).notna().mean() > 0.5 else ways


def _numbers(values: pd.Series) -> pd.Series:
    return pd.to_numeric(values, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)


def _one_hot(labels: pd.Series, queries: pd.Series) -> FloatArray:
    """Each query numbers its own values, so the width stays small however many there are in all."""
    codes = labels.groupby(queries).transform(lambda own: own.factorize()[0]).to_numpy(dtype=int)
    vectors = np.zeros((len(codes), codes.max() + 1), dtype=np.float32)
    vectors[np.arange(len(codes)), codes] = 1
    return vectors


def _stripped(responses: ResponseSet, strip: Sequence[str]) -> ResponseSet:
    for name in strip:
        check_choice("strip", name, list(STRIPPERS))
    if responses.kind != "text":
        raise InputError("These responses are pictures, so there is nothing to strip.")
    texts = responses.table["response"]
    bare = {text: text for text in texts.unique()}
    for name, stripper in STRIPPERS.items():
        if name in strip:
            bare = {text: stripper(left) for text, left in bare.items()}
    after = texts.map(bare)
    changed, emptied = int((after != texts).sum()), after.str.strip() == ""
    if not changed:
        what = " or ".join(name.replace("markdown", "Markdown") for name in strip)
        raise InputError(f"No response holds any {what}, so the map would stay as it is.")
    text = f"Stripping changed {changed:,} of {counted(len(texts), 'response')}."
    caveats = [Caveat("stripped", text)]
    if emptied.any():
        text = f"Nothing was left of {counted(int(emptied.sum()), 'response')}; each counts as the "
        caveats.append(Caveat("emptied", f"{text}text “{NOTHING}”."))
    table = responses.table.assign(response=after.mask(emptied, NOTHING))
    return replace(responses, table=table, caveats=tuple(caveats))
