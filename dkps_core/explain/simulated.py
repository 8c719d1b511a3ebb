"""A simulated grid of settings, on which every explanation has something to find."""

from itertools import product

import numpy as np
import pandas as pd

_VOCABULARY = """
river stone cloud field light winter garden window market bridge letter morning engine forest
silver harbour candle meadow copper lantern orchard valley thunder ribbon island marble shadow
barley compass feather glacier hollow ivory juniper kettle ladder mirror needle ocean pebble
quarry saddle timber umber velvet willow yarrow anchor beacon cedar
"""
_WORDS = np.array(_VOCABULARY.split())
_BASES, _STYLES, _TEMPERATURES = ("ash", "birch", "elm"), ("plain", "listed"), (0.3, 0.7, 1.2, 2.0)
_QUERIES, _REPLICATES, _LENGTH = 24, 4, 12


def simulated_grid() -> pd.DataFrame:
    """A long table of strings of words: 3 base models × 2 prompt styles × 4 temperatures.

    Each query and each base model has its own taste in words, which the temperature flattens.
    The style "listed" sets the words as a Markdown list. The score is the share of a response's
    words that are among its query's favourite five.
    """
    generator = np.random.default_rng(0)
    topics = generator.normal(0, 1.2, (_QUERIES, len(_WORDS)))
    tastes = dict(zip(_BASES, generator.normal(0, 0.5, (len(_BASES), len(_WORDS))), strict=True))
    rows = []
    for base, style, temperature, query in product(_BASES, _STYLES, _TEMPERATURES, range(_QUERIES)):
        weights = np.exp((topics[query] + tastes[base]) / temperature)
        favourites = np.argsort(topics[query])[-5:]
        for drawn in generator.choice(
            len(_WORDS), (_REPLICATES, _LENGTH), p=weights / weights.sum()
        ):
            lines = [" ".join(line) for line in _WORDS[drawn].reshape(2, -1)]
            text = (
                "\n".join(f"- {line}" for line in lines) if style == "listed" else " ".join(lines)
            )
            name, score = f"{base} {style} {temperature}", np.isin(drawn, favourites).mean()
            rows.append((name, f"topic {query + 1}", text, base, style, temperature, score))
    header = ["model", "query", "response", "base_model", "prompt_style", "temperature", "score"]
    return pd.DataFrame(rows, columns=header)
