import numpy as np
import pytest

import dkps_core as dkps
from dkps_core.inference.run_order import run_order
from dkps_core.store.run_names import stem


@pytest.mark.parametrize(
    ("names", "ground"),
    [
        (["old", "new"], "names"),
        (["bot_before", "bot_after"], "names"),
        (["bot", "bot-new"], "names"),
        (["march", "june"], "names"),
        (["mon", "tue", "wed", "thu"], "names"),
        (["night 9", "night 10", "night 11"], "names"),
        (["z 2024-12-31", "a_20250102"], "dates"),
        (["z 2025-01-02T09:00", "a 2025-01-02T17:30"], "dates"),
        (["zebra", "ant"], "given"),
    ],
)
def test_runs_are_ordered_by_dates_then_names_and_then_as_given(names, ground):
    study = dkps.Study.from_arrays(np.ones((len(names), 1, 1, 1)), models=sorted(names))
    assert run_order(study, given=names if ground == "given" else names[::-1]) == (names, ground)


def test_a_stem_is_what_runs_of_one_model_share():
    runs = ["gpt-4-0314", "GPT-4 (2025-01-14)", "gpt-4 (old)", "gpt-4_v2", "gpt-4 night 12"]
    assert set(map(stem, runs)) == {"gpt 4"}
    others = ["llama-2-7b", "llama-2-70b", "model 1", "model 2"]
    assert len(set(map(stem, others))) == 4
