"""Which embedders suit some responses, and what an instant one can see."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import regex

from dkps_core.embedders import quick
from dkps_core.embedders.advice import OTHER_SCRIPTS, count_other_scripts, needs_spelling
from dkps_core.embedders.catalogue import ENGLISH, MULTILINGUAL, VISION, Choice
from dkps_core.embedders.one_hot import MOST_CHOICES, choice, looks_like_choices
from dkps_core.store.responses import ResponseSet

_WORD = regex.compile(r"\p{L}+|\p{Emoji_Presentation}")
_ENGLISH_SHARE, _ENGLISH_RESPONSES = 0.6, 0.7
_LONGEST_CHOICE = 100  # characters, with the option's text after its letter
_SEES = {
    "quick": "The embedder reads the meaning of English words, not their order, so it misses "
    "negation and whether an answer is right.",
    "words": "The embedder sees which words are used, not what they mean, so a paraphrase "
    "looks like a different answer.",
}


class Suited(NamedTuple):
    """instant: needs no download; images have none. model: worth running, if any is."""

    instant: Choice | None
    model: Choice | None
    why: str

    @property
    def default(self) -> Choice:
        """The model, where `quick` or nothing can stand in for it; else the instant one."""
        chosen = self.model if not self.instant or self.instant.name == "quick" else self.instant
        assert chosen is not None
        return chosen


def suited_to(responses: ResponseSet) -> Suited:
    """The embedders for these texts or images, and the reason in a sentence."""
    if responses.kind == "image":
        return Suited(None, Choice(VISION), "The responses are images.")
    sample = _sample(responses)
    if _are_choices(sample, responses):
        return Suited(Choice("one-hot"), None, "The responses are choices among a few answers.")
    if (share := count_other_scripts(sample) / len(sample)) >= OTHER_SCRIPTS:
        why = f"About {share:.0%} of the responses are in emoji or in scripts other than Latin."
        return Suited(Choice("words"), Choice(MULTILINGUAL), why)
    if not _is_english(sample):
        why = "Many of the responses are not English prose."
        return Suited(Choice("words"), Choice(MULTILINGUAL), why)
    spell = needs_spelling(responses)
    why = "The responses are English" + ", and rare signs are read by their names" * spell + "."
    return Suited(Choice("quick", spell=spell), Choice(ENGLISH, spell=spell), why)


def first_embedder(responses: ResponseSet) -> str:
    """`quick` for English text, and `words` for other languages, numbers and multiple choice."""
    sample = _sample(responses)
    return "quick" if _is_english(sample) and not looks_like_choices(sample) else "words"


def english_share(text: str) -> float:
    """How much of a text's letters and emoji lies in English words that `quick` knows whole."""
    words = _WORD.findall(text.lower())
    known = sum(len(word) for word in words if word in _english_words())
    return known / max(1, sum(map(len, words)))


def what_it_sees(embedder: str | Mapping[str, Any] | None) -> str:
    """One sentence on an instant embedder, given by its name or settings; empty for any other."""
    return _SEES.get(str(embedder.get("type") if isinstance(embedder, Mapping) else embedder), "")


def _sample(responses: ResponseSet) -> list[str]:
    texts = responses.table["response"]
    return list(texts.iloc[np.random.default_rng(0).permutation(len(texts))[:500]].str[:1000])


def _is_english(sample: list[str]) -> bool:
    shares = np.array([english_share(text) for text in sample])
    return bool(np.mean(shares >= _ENGLISH_SHARE) >= _ENGLISH_RESPONSES)


def _are_choices(sample: list[str], responses: ResponseSet) -> bool:
    """`choice` reads only a leading letter, so prose after "A:" must not pass for option A."""
    short = [text for text in sample if len(text) <= _LONGEST_CHOICE]
    if len(short) < 0.9 * len(sample) or not looks_like_choices(sample):
        return False
    commonest = Counter(map(choice, short)).most_common(1)[0][0]
    wordings = {text for text in short if choice(text) == commonest}
    if len(wordings) > 10 and sum(text in wordings for text in short) >= 0.9 * len(short):
        return False
    return len({choice(text) for text in responses.table["response"].unique()}) <= MOST_CHOICES


@cache
def _english_words() -> frozenset[str]:
    return frozenset(filter(str.isascii, quick.table().vocabulary))
