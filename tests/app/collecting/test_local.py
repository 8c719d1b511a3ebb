import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import dkps_core as dkps
from dkps_app.collecting.systems import System

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).with_name("released")
SIZES = {
    "llama": {"intermediate_size": 16, "num_attention_heads": 2},
    "mamba": {"state_size": 4},
    "rwkv": {"attention_hidden_size": 16, "intermediate_size": 16},
    # It takes its positions from the cache's length, so padding shifts them.
    "bart": {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 16},
}


def save_model(folder, kind="llama", template=None):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate("$abcdefgh")}, "a"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="$")
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    (folder / "tokenizer_config.json").write_text(
        '{"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "$"}'
    )
    shape = {"vocab_size": 9, "hidden_size": 16, "num_hidden_layers": 2, "eos_token_id": 0}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **shape, **SIZES[kind]))
    rng = np.random.default_rng(0)
    for _, weights in sorted(model.named_parameters()):
        weights.data = torch.tensor(rng.normal(0, 0.5, weights.shape), dtype=torch.float32)
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("kind", SIZES)
def test_batched_sampling_matches_one_token_at_a_time(tmp_path, kind):
    import torch

    from dkps_app.collecting.sampler import Sample, Sampler

    sampler = Sampler(save_model(tmp_path, kind), "float32")
    assert (sampler.reader.__name__ == "_Cached") == (kind == "llama")
    prompts = ["a b c"] * 6 + ["d"] * 5 + ["e f g h a"] * 7
    uniforms = np.random.default_rng(0).random((18, 6))

    def slowly(prompt, numbers):
        ids, new = sampler.tokenizer(prompt).input_ids, []
        for number in numbers:
            logits = sampler.model(torch.tensor([ids + new])).logits[0, -1].detach()
            chances, tokens = (logits / 0.8).softmax(0).sort(descending=True)
            if (token := int(tokens[np.searchsorted(chances.cumsum(0).numpy(), number)])) == 0:
                return Sample(sampler.tokenizer.decode(new), "stop")
            new.append(token)
        return Sample(sampler.tokenizer.decode(new), "length")

    wanted = list(map(slowly, prompts, uniforms))
    assert {sample.finish_reason for sample in wanted} == {"stop", "length"}
    system = System("", "", sampling={"temperature": 0.8, "top_k": 50})
    assert sampler(system, prompts, uniforms) == wanted


@pytest.mark.parametrize(
    ("reaction", "words"),
    [("{{ raise_exception('No system role') }}", "refuses.*No system role"), ("", "drops")],
)
def test_a_template_without_a_system_role_is_refused(here, reaction, words):
    template = (
        "{% for m in messages %}{% if m.role == 'system' %}"
        + reaction
        + "{% else %}{{ m.content }}{% endif %}{% endfor %}"
    )
    model = save_model(here.path / "model", template=template)
    line = f"--model {model} --replicates 1 --max-tokens 2"
    assert re.search(f"{words}.*--contexts", here.collect(f"{line} --system b", status=2).stderr)
    assert not here.out.exists()
    here.collect(line)
    assert {row["model"] for row in here.rows} == {model}


def test_a_run_resumes_to_the_same_file_and_tops_up(here, tiny_model):
    Path("contexts.csv").write_text("name,theme,context\nx,p,a b\ntwin,q,a b\n")
    Path("queries.txt").write_text("d e\n\nf\ng\n")
    line = f"--model {tiny_model} --contexts contexts.csv --max-tokens 6 --temperature 2"
    assert json.loads(here.collect(f"{line} --replicates 20 --json").stdout)["n_responses"] == 120
    whole, texts = here.out.read_bytes(), [row["response"] for row in here.rows]
    assert np.mean([a == b for a, b in zip(texts[:60], texts[60:], strict=True)]) < 0.3
    responses = dkps.read_responses(here.out)
    assert len(responses) + len(responses.left_out) == 120
    assert responses.model_info["theme"].to_dict() == {"x": "p", "twin": "q"}

    here.out.write_bytes(whole[: int(0.6 * len(whole))])
    here.collect(f"{line} --replicates 20")
    assert here.out.read_bytes() == whole
    assert "“seed” was “0”" in here.collect(f"{line} --seed 1", status=2).stderr
    here.collect(f"{line.replace('--max-tokens 6', '')} --replicates 21")
    assert here.out.read_bytes().startswith(whole)
    assert len(set(here.calls)) == len(here.calls) == 126


def test_a_trial_shows_each_local_models_answer_before_any_is_collected(here, tiny_model):
    Path("queries.txt").write_text("d e\nf g\nh h")
    line = f"--model {tiny_model} --max-tokens 4 --temperature 1"
    Path("empty").mkdir()
    assert "could not be loaded" in here.collect(f"{line} --model empty", status=2).stderr
    assert not here.out.exists()

    shutil.copytree(tiny_model, "copy")
    said = here.collect(f"{line} --model copy --max-calls 2").stderr
    assert re.findall(r"answered: “(.*)”", said) == [row["response"] for row in here.rows]
    out = 29 * sum(len(row["response"].split()) for row in here.rows)
    assert out > 100
    assert f"58 calls would take about 120 tokens in and {round(out, -1)} out" in said


def test_by_default_answers_finish_unless_the_model_has_no_room(here, tiny_model):
    from dkps_app.collecting.sampler import Sampler

    here.collect(f"--model {tiny_model} --replicates 3 --temperature 50")
    assert {row["finish_reason"] for row in here.rows} == {"stop"}
    assert here.rows[0]["settings"]["max_tokens"] == 1024
    sampler = Sampler(tiny_model, "float32")
    sampler.room, sampler.stops = 6, set()
    system = System("", "", sampling={"temperature": 0, "top_k": 50})
    samples = sampler(system, ["a", "a b c d"], np.zeros((2, 9)))
    assert [(len(text.split()), end) for text, end in samples] == [(5, "length"), (2, "length")]


def test_a_file_begun_by_the_first_release_resumes(here, tiny_model):
    """The files in released/ were written by version 0.1.0, with the model above."""
    shutil.copytree(RELEASED, here.path, dirs_exist_ok=True)
    shutil.copytree(tiny_model, "model")
    whole, wanted = here.out.read_bytes(), here.rows
    here.out.write_bytes(whole[: len(whole) // 3])
    line = "--model model --contexts contexts.csv --replicates 3 --max-tokens 6 --system h"
    assert "“temperature”" in here.collect(f"{line} --temperature 1", status=2).stderr
    here.collect(line)
    assert [{k: v for k, v in row.items() if k != "settings"} for row in here.rows] == wanted
    assert dkps.read_responses(here.out).models == ["x", "y"]
