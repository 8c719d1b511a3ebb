"""Sampling from a Hugging Face causal language model."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from jinja2 import TemplateError
from transformers import AutoModelForCausalLM, AutoTokenizer

from dkps_app.collecting.systems import System
from dkps_core._engine.types import FloatArray
from dkps_core.embedders.hub import device
from dkps_core.errors import InputError


class Sample(NamedTuple):
    """One response, and whether it ended by itself ("stop") or at the limit ("length")."""

    response: str
    finish_reason: str


class Sampler:
    """Draws replicates by inverting each token's distribution at given uniform numbers.

    `generate` shares one random stream over a batch and keeps finished rows in it. Here each
    response has its own stream, a prompt is read once for all its replicates, and finished rows
    leave the batch.
    """

    def __init__(self, name: str, dtype: str) -> None:
        self.name = name
        self.device = device()
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(name)
            model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The language model {name!r} could not be loaded: {str(error).splitlines()[0]} "
                "Check its name and the network, or give a folder. For a server, add --endpoint."
            ) from error
        self.model = model.to(self.device).eval()
        self.room = getattr(model.config, "max_position_embeddings", None) or sys.maxsize
        stops = self.model.generation_config.eos_token_id
        self.stops = set(stops if isinstance(stops, list) else [stops])
        self.stops.add(self.tokenizer.eos_token_id)
        self.reader = _Cached if _cache_is_faithful(self.model) else _Plain

    @torch.inference_mode()
    def __call__(
        self, system: System, prompts: Sequence[str], uniforms: FloatArray
    ) -> list[Sample]:
        """Answer each prompt; `uniforms` is (prompts, the most tokens of a response)."""
        distinct, most = list(dict.fromkeys(prompts)), uniforms.shape[1]
        encoded, places = self.encode(distinct, system.system_prompt), map(distinct.index, prompts)
        reader = self.reader(self.model, encoded)
        reader.keep(own := list(places))
        limits = [min(most, self.room - len(encoded[at])) for at in own]
        tokens: list[list[int]] = [[] for _ in uniforms]
        rows = np.arange(len(uniforms))
        for step in range(most):
            chosen = _choose(reader.logits, uniforms[rows, step], system)
            going = [at for at, token in enumerate(chosen.tolist()) if token not in self.stops]
            for at in going:
                tokens[rows[at]].append(int(chosen[at]))
            going = [at for at in going if step + 1 < limits[rows[at]]]
            if not going:
                break
            if len(going) < len(rows):
                reader.keep(going)
                rows, chosen = rows[going], chosen[going]
            reader.advance(chosen)
        return [
            Sample(
                self.tokenizer.decode(ids, skip_special_tokens=True).strip(),
                "length" if len(ids) == limit else "stop",
            )
            for ids, limit in zip(tokens, limits, strict=True)
        ]

    def encode(self, prompts: Sequence[str], system: str) -> list[list[int]]:
        """Each prompt's tokens, with the system prompt and the chat template."""
        chat = bool(self.tokenizer.chat_template)
        if chat:
            texts = [self._as_chat(prompt, system) for prompt in prompts]
        else:
            texts = [f"{system}\n{prompt}" if system else prompt for prompt in prompts]
        encoded: list[list[int]] = self.tokenizer(texts, add_special_tokens=not chat).input_ids
        if (needed := max(map(len, encoded))) >= self.room:
            raise InputError(
                f"A prompt has {needed:,} tokens, and {self.name} holds {self.room:,} with its "
                "response. Shorten the queries."
            )
        return encoded

    def _as_chat(self, prompt: str, system: str) -> str:
        opening = [{"role": "system", "content": system}] if system else []
        remedy = " Leave out --system, and put its words in --contexts." if system else ""
        try:
            text: str = self.tokenizer.apply_chat_template(
                [*opening, {"role": "user", "content": prompt}],
                tokenize=False,
                add_generation_prompt=True,
            )
        except TemplateError as error:
            raise InputError(
                f"The chat template of {self.name} refuses the conversation: {error}.{remedy}"
            ) from error
        if not all(word in text for word in system.split()):
            raise InputError(f"The chat template of {self.name} drops a system prompt.{remedy}")
        return text


class _Cached:
    """The next token's `logits` for each row, from padded batches and the attention cache."""

    logits: torch.Tensor

    def __init__(self, model: Any, prompts: list[list[int]]) -> None:
        width = max(map(len, prompts))
        ids = [[0] * (width - len(row)) + row for row in prompts]
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in prompts]
        self.model, self.mask = model, torch.tensor(mask, device=model.device)
        self.cache: Any = None
        self._read(torch.tensor(ids, device=model.device))

    def keep(self, rows: list[int]) -> None:
        self.logits, self.mask = self.logits[rows], self.mask[rows]
        self.cache.reorder_cache(torch.tensor(rows))

    def advance(self, tokens: torch.Tensor) -> None:
        self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
        self._read(tokens[:, None])

    def _read(self, ids: torch.Tensor) -> None:
        output = self.model(
            ids,
            attention_mask=self.mask,
            position_ids=(self.mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :],
            cache=self.cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self.logits, self.cache = output.logits[:, -1], output.cache


class _Plain:
    """The same from each row's whole text, every time. It is slow, and right for any model."""

    def __init__(self, model: Any, prompts: list[list[int]]) -> None:
        self.model, self.rows = model, prompts

    @property
    def logits(self) -> torch.Tensor:
        found: dict[int, torch.Tensor] = {}
        for length in set(map(len, self.rows)):  # rows of one length need no padding
            alike = [at for at, row in enumerate(self.rows) if len(row) == length]
            ids = torch.tensor([self.rows[at] for at in alike], device=self.model.device)
            last = self.model(ids, use_cache=False).logits[:, -1].clone()
            found.update(zip(alike, last, strict=True))
        return torch.stack([found[at] for at in range(len(self.rows))])

    def keep(self, rows: list[int]) -> None:
        self.rows = [self.rows[at] for at in rows]

    def advance(self, tokens: torch.Tensor) -> None:
        self.rows = [[*row, token] for row, token in zip(self.rows, tokens.tolist(), strict=True)]


@torch.inference_mode()
def _cache_is_faithful(model: Any) -> bool:
    """Whether padding, copying rows and the cache leave a model's predictions as they are."""
    if getattr(model, "_is_stateful", False):  # Mamba, RWKV and their hybrids
        return False

    def predictions(kind: type[_Cached] | type[_Plain]) -> torch.Tensor:
        reader = kind(model, [[1, 2, 3, 4, 5, 6], [3]])
        reader.keep([1, 0, 1])
        reader.advance(torch.tensor([2, 4, 5], device=model.device))
        return reader.logits.float().softmax(1)

    try:
        gap = (predictions(_Cached) - predictions(_Plain)).abs().sum(1).max() / 2
    except Exception:  # each architecture refuses the batched call in its own way
        return False
    return bool(gap < (1e-3 if model.dtype == torch.float32 else 0.1))


def _choose(logits: torch.Tensor, uniforms: FloatArray, system: System) -> torch.Tensor:
    top = logits.float().topk(min(system.sampling["top_k"], logits.shape[1]))
    if system.sampling["temperature"] == 0:
        return top.indices[:, 0]
    cumulative = (top.values / system.sampling["temperature"]).softmax(1).cumsum(1)
    below = cumulative[:, :-1] < torch.from_numpy(uniforms).float().to(logits.device)[:, None]
    return top.indices.gather(1, below.sum(1, keepdim=True))[:, 0]
