"""What the name of a file or a model says about its run: a date, a version or a place in time."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime

MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_EARLIER = "old older before base baseline previous prev pre original reference control main prod"
_LATER = "new newer after candidate current latest next post updated treatment pr staging"
# Each vocabulary gives the place of its words in time.
VOCABULARIES: tuple[Mapping[str, float], ...] = (
    dict.fromkeys(_EARLIER.split(), 0) | dict.fromkeys(_LATER.split(), 1),
    *(
        {word[:size]: at for at, word in enumerate(words.split()) for size in (3, 9)}
        for words in (MONTHS, _WEEKDAYS)
    ),
)
_DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_./]?(0[1-9]|1[0-2])[-_./]?([0-3]\d)"
    r"(?:[t_ -]?([0-2]\d)[-:_.]?([0-5]\d)|(?!\d))|(?<![a-z\d])(1[5-9]\d{8})(?:\d{3})?(?![a-z\d])"
)
_STEP = r"(?:v|version|night|nightly|day|week|build|step|epoch|checkpoint)[ _-]?\d+(?:\.\d+)*"
_STAMP = re.compile(
    rf"(?:{_DATE.pattern})[\d:.z+-]*|\d{{4,}}|(?<![a-z])(?:{_STEP}|(?:re)?run[ _-]?\d[\d.]*)"
)
_TIME_WORD = "|".join(word for own in VOCABULARIES for word in own)
# Such as `old`, `jan28`, `v2`, `28-01-2025`, `2025-01` and `0613`.
_SIGN = re.compile(
    rf"(?<![a-z])(?:{_STEP}|(?:{_TIME_WORD})(?![a-z])(?:[ _-]?\d\d?(?!\d))?)|(?<![a-z\d])"
    r"(?:(?:\d\d?[-_.]){0,2}20[23]\d(?:[-_.](?:\d\d|q[1-4]))?|(?:0[1-9]|1[0-2])(?!00)[0-3]\d)"
    r"(?![a-z\d])"
)
_COUNT = re.compile(
    r"(?:run|seed|rep|replicate|trial|sample|part|shard|batch|chunk|rank)[\W_]?\d+|"
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}"
)


def words(name: str) -> list[str]:
    """A name's words and numbers, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", name.lower())


def date_in(name: str) -> str | None:
    """The last date and time in a name, as ISO 8601 text, which sorts in time."""
    if not (found := _DATE.findall(name.lower())):
        return None
    *parts, seconds = found[-1]
    if seconds:
        return f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%dT%H:%M}"
    return "{}-{}-{}T{:0>2}:{:0>2}".format(*parts)


def stem(name: str) -> str:
    """A name without what only tells runs apart: dates, run numbers and words such as "old"."""
    kept = words(_STAMP.sub(" ", name.lower()))
    return " ".join(word for word in kept if not any(word in own for own in VOCABULARIES))


def places_in_time(names: Collection[str]) -> dict[str, str]:
    """What each name says of its place in time and the others do not, apart from a full date.

    A name that only counts replicates or shards, such as `run2` or `seed_1024`, says nothing.
    """
    bare = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names)
    signs = [_SIGN.findall(_COUNT.sub(" ", _DATE.sub(" ", name))) for name in bare]
    shared = set(signs[0]).intersection(*signs)
    return {
        name: " ".join(dict.fromkeys(sign for sign in own if sign not in shared))
        for name, own in zip(names, signs, strict=True)
    }
