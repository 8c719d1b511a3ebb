"""From the rows read to a `ResponseSet` in which every row is used or has a reason."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dkps_core.caveats import Caveat
from dkps_core.errors import InputError, counted, listing
from dkps_core.readers import limits, model_names, screening
from dkps_core.readers.account import describe
from dkps_core.readers.containers.documents import InputFiles
from dkps_core.readers.copies import leave_out_copies
from dkps_core.readers.headers import is_setting
from dkps_core.readers.queries import add_side_texts, find_queries, query_groups, resolve_letters
from dkps_core.readers.rows_read import BLANKS, RowsRead
from dkps_core.readers.screening import in_use
from dkps_core.readers.secrets import is_secret, is_secret_setting, redacted
from dkps_core.readers.systems import run_dates, split_systems
from dkps_core.readers.tables.columns import ColumnError
from dkps_core.readers.tables.metadata import given_tables, join_given
from dkps_core.readers.values import as_numbers, as_text, convert, objects, text_column, typed
from dkps_core.store.responses import (
    FAILURES,
    FILE_COLUMNS,
    FILE_FAULTS,
    LEFT_OUT_COLUMNS,
    SAVED_COLUMNS,
    ResponseSet,
)
from dkps_core.store.text_faults import spelt_alike

_TEXTS = ("model", "query", "response")
_PER_RESPONSE = ("score", "finish_reason", *SAVED_COLUMNS)


def assemble(input_files: InputFiles, rows_read: RowsRead, metadata: Any) -> ResponseSet:
    """Match the names, screen the rows, and lift what is constant into the two info tables."""
    options, caveats = input_files.options, rows_read.caveats
    rows = rows_read.frame()
    find_queries(rows, rows_read, options)
    if options.merge_similar:
        model_names.merge_spellings(rows, "query")
    add_side_texts(rows, rows_read)
    screening.screen(rows, options, caveats)
    model_names.join_shards(rows)
    dates = run_dates(rows)
    systems = {} if options.split_by == "" else split_systems(rows, rows_read, dates)
    screening.leave_out_retried(rows)
    screening.leave_out_rejudged(rows)
    leave_out_copies(rows, rows_read.images)
    model_names.name_models(rows, rows_read, options, systems)
    if not rows_read.images:
        model_names.note_shared_names(rows, dates, caveats)
    resolve_letters(rows, caveats)
    screening.apply_choices(rows, options, caveats)
    kept = in_use(rows)
    if not kept.any():
        error = _nothing_usable(rows)
        raise ColumnError(str(error), rows_read.guesses[0]) if rows_read.guesses else error
    left_out = _left_out(rows[~kept])
    sources = rows["_source"]
    used = rows if kept.all() else rows[kept]
    model, models = pd.factorize(used["model"], sort=True)
    if not set(models).difference(rows_read.model_order):
        models = pd.Index(
            [m for m in dict.fromkeys(rows_read.model_order) if m in models], dtype=object
        )
        model = models.get_indexer(used["model"])
    query, queries = pd.factorize(used["query"])
    limits.check(_place(rows), len(models), limits.MODELS, "models", "Check `model_column=`.")
    limits.check(_place(rows), len(queries), limits.QUERIES, "queries", "Check `query_column=`.")
    order = np.lexsort((used["_number"].to_numpy(dtype=float), query, model))
    used, model, query = used.iloc[order], model[order], query[order]
    replicate = pd.Series(model).groupby(model * len(queries) + query).cumcount().to_numpy()
    kind = used["_kind"].iloc[0]

    table = pd.DataFrame({name: text_column(used[name].to_numpy()) for name in _TEXTS})
    table.insert(2, "replicate", replicate)
    model_info = pd.DataFrame(index=pd.Index(models, name="model", dtype="str"))
    query_info = _query_info(used, query, queries, rows_read)
    # Of what a tool logged, a setting is kept if it describes sampling or tells systems apart.
    logged = [name for name, given in rows_read.settings.items() if not (given or is_setting(name))]
    idle = [name for name in logged if name in used and len(set(convert(used[name], as_text))) < 2]
    _place_extras(used.drop(columns=idle), model, query, table, model_info, query_info)
    if len(models) > 1 and "date" not in (*model_info, *query_info) and not np.isnat(dates).all():
        firsts = pd.Series(dates[kept][order]).groupby(model).min()
        if firsts.nunique() > 1:
            model_info["date"] = (
                firsts.dt.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00").to_numpy()
            )
    sides = rows_read.model_tables + given_tables(metadata)
    joined = join_given(
        model_info, [renamed_rows(s, options.rename, options.drop, systems) for s in sides]
    )
    model_info = joined.model_info
    caveats += [
        *joined.caveats,
        *_doubts(list(models), list(queries), left_out, rows_read),
        *_file_doubts(input_files),
    ]
    return ResponseSet(
        table,
        model_info,
        query_info,
        kind=kind,
        vectors=list(used["_vector"]) if kind == "vector" else None,
        images={key: rows_read.images[key] for key in used["response"]} if kind == "image" else {},
        left_out=left_out,
        caveats=tuple(dict.fromkeys(caveats)),
        files=_files(input_files, sources, kept),
        guesses=(
            *rows_read.guesses,
            *(e.guess for e in input_files.faults.values() if isinstance(e, ColumnError)),
        ),
        origins=pd.DataFrame(
            {
                "file": pd.Categorical(used["_source"]),
                "unit": pd.Categorical(used["_unit"]),
                "place": used["_place"].to_numpy(dtype=np.int64),
                "number": used["_number"].to_numpy(dtype=float),
            }
        ),
        chosen=options,
        groups=query_groups(used, query, len(queries)),
        studies=tuple(rows_read.studies),
    )


def renamed_rows(
    table: pd.DataFrame, rename: Any, drop: Sequence[str], systems: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """A table of models follows their new names, unless it already uses them."""
    pairs = [(old, new) for old in table.index for new in systems.get(old, [old])]
    renamed = table.loc[[old for old, _ in pairs]].set_axis(
        pd.Index([new for _, new in pairs], name="model", dtype="str")
    )
    renamed = renamed.drop(index=list(drop), errors="ignore")
    renamed = renamed.rename(index=lambda name: as_text(rename.get(name, name)))
    return renamed[~renamed.index.duplicated()]


def _doubts(
    models: list[str], queries: list[str], left_out: pd.DataFrame, rows_read: RowsRead
) -> Iterator[Caveat]:
    """The caveats that follow from the result alone, and are worked out anew at every reading."""
    guessed = defaultdict(list)
    for guess in (
        guess for guess in rows_read.guesses if guess.is_doubtful and guess.part == "responses"
    ):
        keywords = ", ".join(
            f"`{field}=`" for field, ground in guess.entry.grounds.items() if ground == "values"
        )
        guessed[f"{describe(guess)}. If that is wrong, choose with {keywords}."].append(guess.file)
    for how, files in list(guessed.items())[:3]:
        yield Caveat("guessed_columns", f"{listing(files, most=2)} was read by a guess{how}")
    for what, names in (("model names", models), ("queries", queries)):
        for group in spelt_alike(names)[:1]:
            yield Caveat(
                "similar_names",
                f"The {what} {listing([names[at] for at in group], most=3)} differ only in case or "
                "spacing, and were kept apart. To join all such, use `merge_similar=True`.",
            )
    if len(lost := left_out[left_out["reason"].isin(list(map(str, FAILURES + FILE_FAULTS)))]):
        yield Caveat("rows_left_out", f"Left out: {_tally(lost)}.")


def _query_info(
    used: pd.DataFrame, query: Any, queries: pd.Index, rows_read: RowsRead
) -> pd.DataFrame:
    own = used["_text"].where(used["_text"] != "").groupby(query).first().to_numpy()
    texts = [text if isinstance(text, str) else None for text in own]
    sides = [
        rows_read.query_info.get(key) or rows_read.query_info.get(text or "", {})
        for key, text in zip(queries, texts, strict=True)
    ]
    texts = [
        side.get("text") or t or key for side, t, key in zip(sides, texts, queries, strict=True)
    ]
    info = pd.DataFrame({"text": text_column(texts)}, pd.Index(queries, name="query", dtype="str"))
    for name in dict.fromkeys(name for side in sides for name in side if name != "text"):
        if pd.notna(values := typed(objects(side.get(name) for side in sides))).any():
            info[name] = _column(values)
    return info


def _place_extras(
    used: pd.DataFrame,
    model: Any,
    query: Any,
    table: pd.DataFrame,
    model_info: pd.DataFrame,
    query_info: pd.DataFrame,
) -> None:
    firsts = np.unique(model, return_index=True)[1]
    for name in used.columns.difference(list(BLANKS), sort=False):
        values = used[name].to_numpy()
        if name == "score" and values.dtype.kind != "f":
            values = as_numbers(values, verdicts=True)[0]
        values = typed(values)
        codes, distinct = pd.factorize(values)
        filled = codes >= 0
        tried = distinct[:: len(distinct) // 500 + 1] if name not in SAVED_COLUMNS else ()
        if any(redacted(value) != value for value in tried) or (
            name == "error" and values.dtype == object
        ):
            values = convert(values, redacted)
        if not filled.any() or is_secret(name):
            continue
        # A column that only some models' files have may still describe the queries.
        shown = np.zeros(len(query_info), dtype=int)
        shown[query[filled]] = np.flatnonzero(filled)
        by_file = (filled == filled[firsts][model]).all()
        agrees = (codes == codes[shown][query]) | (~filled if by_file else False)
        absent = np.bincount(query[filled], minlength=len(query_info)) == 0
        if name in _PER_RESPONSE:
            table[name] = _column(values)
        elif (codes == codes[firsts][model]).all() and (
            len(model_info) > 1 or len(set(codes)) == 1
        ):
            if not is_secret_setting(name):
                model_info[name] = _column(values[firsts])
        elif (agrees | absent[query]).all():
            if name not in query_info:
                shown[absent] = np.argmin(filled)
                query_info[name] = _column(values[shown])
        else:
            table[name] = _column(values)


def _column(values: Any) -> Any:
    return text_column(values) if values.dtype == object else values


def _left_out(rows: pd.DataFrame) -> pd.DataFrame:
    places = [f"{unit} {place}" for unit, place in zip(rows["_unit"], rows["_place"], strict=True)]
    reasons = convert(rows["_reason"], str)
    details = convert(rows["_detail"], redacted)
    columns: Any = (rows["_source"], places, rows["model"], rows["query"], reasons, details)
    scores = as_numbers(rows["score"], verdicts=True)[0] if "score" in rows else np.nan
    texts = zip(LEFT_OUT_COLUMNS[:-1], columns, strict=True)
    return pd.DataFrame({name: text_column(list(c)) for name, c in texts}).assign(score=scores)


def _tally(left_out: pd.DataFrame) -> str:
    return "; ".join(
        f"{counted(len(group), 'row')} for “{reason}” "
        f"({'first at ' if len(group) > 1 else ''}{group['source'].iloc[0]}, "
        f"{group['place'].iloc[0]})"
        for reason, group in left_out.groupby("reason", sort=False)
    )


def _file_doubts(input_files: InputFiles) -> Iterator[Caveat]:
    doubts = [doubt for name, doubt in input_files.doubts.items() if name in input_files.formats]
    faults = [f"A file was not used. {error}" for error in input_files.faults.values()]
    for kind, texts in (("encoding", doubts), ("unused_file", faults)):
        more = [f"The same holds for {counted(len(texts) - 3, 'more file')}."] * (len(texts) > 3)
        yield from (Caveat(kind, text) for text in texts[:3] + more)


def _files(input_files: InputFiles, sources: pd.Series, kept: Any) -> pd.DataFrame:
    used, lost = (Counter(sources.to_numpy()[rows].tolist()) for rows in (kept, ~kept))
    rows = [
        (n, label, used.get(n, 0), lost.get(n, 0), "") for n, label in input_files.formats.items()
    ]
    rows += [
        (name, "unreadable" if name in input_files.faults else "passed over", 0, 0, note)
        for name, note in input_files.passed_over.items()
    ]
    order = {name: at for at, name in enumerate(input_files.names)}
    rows.sort(key=lambda row: order.get(row[0], order.get(row[0].rpartition(" [")[0], 0)))
    return pd.DataFrame(rows, columns=FILE_COLUMNS)


def _place(rows: pd.DataFrame) -> str:
    sources = rows["_source"].unique()
    return sources[0] + (
        f" and {counted(len(sources) - 1, 'more file')}" if len(sources) > 1 else ""
    )


def _nothing_usable(rows: pd.DataFrame) -> InputError:
    details = [redacted(detail) for detail in rows["_detail"].iloc[:1000] if detail]
    return InputError(
        f"{_place(rows)}: no response is usable. Left out: {_tally(_left_out(rows))}. "
        + (f"The first says {listing(details[:1], width=120)}. " if details else "")
        + "Check the run that wrote them, and which columns are read."
    )
