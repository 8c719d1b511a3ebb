"""What a user should know about an embedder and their responses."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
import regex

from dkps_core.caveats import Caveat
from dkps_core.embedders.catalogue import MULTILINGUAL
from dkps_core.embedders.one_hot import choice, looks_like_choices
from dkps_core.embedders.quick import spelt_out, table, tokens_of
from dkps_core.embedders.saved import short_name
from dkps_core.errors import counted, listing

if TYPE_CHECKING:
    from dkps_core.store.responses import ResponseSet

OTHER_SCRIPTS = 0.05  # the share of responses from which an English embedder will not do

_ENGLISH_ONLY = re.compile(
    r"^(quick$|all-|multi-qa-|msmarco-|paraphrase-(?!multi|xlm)|e5-(small|base|large)|nomic-embed-text"
    r"(-v1|:|$)|gte-(small|base|large)$|mxbai-embed)|-en(-|$)",
    re.IGNORECASE,
)
_FOREIGN = regex.compile(r"[[\p{L}--\p{Latin}]\p{Emoji_Presentation}]", regex.V1)
_ASCII = bytes(range(128))
_MARKS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_LONGEST_WORD = 100  # that MiniLM reads
_OPENING_WORDS = 60
_LATIN = regex.compile(r"\p{Latin}+")


def count_other_scripts(texts: Iterable[str]) -> int:
    """How many texts have a fifth of their letters, or more, in emoji or a non-Latin script."""

    def is_foreign(text: str) -> bool:
        rest = text.encode(errors="ignore").translate(None, _ASCII).decode()
        foreign = len(_FOREIGN.findall(rest))
        return foreign > 0 and 4 * foreign >= sum(map(len, _LATIN.findall(text)))

    return sum(is_foreign(text) for text in texts if not text.isascii())


def needs_spelling(responses: "ResponseSet") -> bool:
    """Whether two responses to one query differ only in words that MiniLM's vocabulary lacks."""
    alike = defaultdict(set)  # tokenizing is slow, so only texts that open alike are
    rows = responses.table
    for query, text in zip(rows["query"].tolist(), rows["response"].tolist(), strict=True):
        if not text.isascii() or len(text) > _LONGEST_WORD + 10 * text.count(" "):
            opening = text.split(None, _OPENING_WORDS)[:_OPENING_WORDS]
            plain = "".join(w for w in opening if w.isascii() and len(w) <= _LONGEST_WORD)
            alike[query, plain.encode().lower().translate(None, _MARKS)].add(text)

    def readings(texts: list[str]) -> int:
        return len({tokens_of([text], table().vocabulary)[0].tobytes() for text in texts})

    groups = (list(texts) for texts in alike.values() if len(texts) > 1)
    return any(readings(texts) < readings(spelt_out(texts)) for texts in groups)


def is_english_only(name: str) -> bool:
    """Whether a model is of a family known to be trained on English alone."""
    return bool(_ENGLISH_ONLY.search(short_name({"name": name})))


def shares_cut(responses: "ResponseSet", cut: int) -> dict[str, dict[str, float]]:
    """For each model, the share of its responses that a cut shortens, and of its text lost."""
    lengths: pd.Series = responses.table["response"].str.len()
    lost = (lengths - cut).clip(lower=0)
    models = responses.table["model"]
    shortened = (lost > 0).groupby(models).mean()
    dropped = lost.groupby(models).sum() / lengths.groupby(models).sum().clip(lower=1)
    return {
        model: {"responses": float(shortened[model]), "characters": float(dropped[model])}
        for model in responses.models
        if model in shortened
    }


def cut_table(shares: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    """`shares_cut` for reading, in per cent, with the model that lost most first."""
    rows = [
        (model, 100 * cut["responses"], 100 * cut["characters"]) for model, cut in shares.items()
    ]
    lost = pd.DataFrame(rows, columns=["model", "% of responses cut", "% of text lost"])
    return lost.sort_values("% of text lost", ascending=False, kind="stable").round(1)


def cut_caveat(shares: Mapping[str, Mapping[str, float]], cut: int) -> list[Caveat]:
    worst = max(shares, key=lambda model: shares[model]["characters"])
    touched = sum(share["responses"] > 0 for share in shares.values())
    text = (
        f"Responses were cut at {cut:,} characters, which touched {touched:,} of "
        f"{counted(len(shares), 'model')}. {listing([worst])} lost most: "
        f"{shares[worst]['characters']:.0%} of its text, from "
        f"{shares[worst]['responses']:.0%} of its responses."
    )
    return [Caveat("responses_cut", text)] if touched else []


def mismatches(responses: "ResponseSet", settings: Mapping[str, Any]) -> list[Caveat]:
    """Where an embedder that was named, or kept from a study, suits these responses badly."""
    if responses.kind != "text":
        return _cropping(responses) if settings.get("crops") else []
    texts, faults = responses.table["response"], []
    if is_english_only(str(settings["name"])) and not settings.get("spell"):
        count = count_other_scripts(texts.tolist())
        text = (
            f"{listing([short_name(settings)])} reads English only, and {count:,} of "
            f"{counted(len(texts), 'response')} are in other scripts or emoji, which it can "
            f"hardly tell apart. `words` reads any text, and {MULTILINGUAL} 50 languages."
        )
        if count >= OTHER_SCRIPTS * len(texts):
            faults.append(text)
        elif count and needs_spelling(responses):  # too few to keep a gate from passing
            return [Caveat("few_unread", text)]
    if settings.get("type") == "one-hot":
        answers = {choice(text) for text in texts.unique()}
        if unknown := sorted(answers - set(settings["choices"])):
            faults.append(f"Answers outside the choices count as one answer: {listing(unknown)}.")
        if not looks_like_choices(texts.tolist()) and 2 * len(answers) > len(texts):
            faults.append("Most answers occur once, and one-hot vectors see only exact agreement.")
    return [Caveat("unsuited_embedder", fault) for fault in faults]


def _cropping(responses: "ResponseSet") -> list[Caveat]:
    from PIL import Image

    def is_oblong(key: str) -> bool:
        with Image.open(io.BytesIO(responses.images[key])) as header:
            return max(header.size) > 1.2 * min(header.size)

    oblong = responses.table["response"].map(is_oblong)
    shares = oblong.groupby(responses.table["model"]).mean()
    text = (
        f"The vision model sees only an image's central square, so {oblong.sum():,} of "
        f"{counted(len(oblong), 'image')} lose their ends, among them {shares.max():.0%} of those "
        f"by {listing([shares.idxmax()])}."
    )
    return [Caveat("images_cropped", text)] if oblong.any() else []
