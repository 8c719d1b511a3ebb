"""A chat request and its reply, and the settings that a server really takes."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dkps_app.collecting.run_file import Call
from dkps_app.collecting.systems import LIMITS
from dkps_core.embedders.endpoint_access import Key
from dkps_core.embedders.endpoint_client import CallError, Client, run_concurrently
from dkps_core.readers.replies import replies

OLLAMA, LLAMA_CPP = "fp_ollama", re.compile(r"b\d+-")  # each one's `system_fingerprint`
# OpenAI's reasoning models may say this in a 400, in place of an empty response.
LIMIT_REACHED = "max_tokens or model output limit was reached"
# Ollama's compatible endpoint drops any other field, and says nothing.
OLLAMA_TAKES = {
    "temperature", "top_p", "max_tokens", "seed", "stop", "presence_penalty", "frequency_penalty",
    "response_format", "reasoning", "reasoning_effort", "tools", "logprobs", "top_logprobs",
}  # fmt: skip
_UNKNOWN_FIELD = re.compile(
    r"unsupported.param|not supported with|not permitted|unknown (param|field|name)|unrecogni", re.I
)


def request(call: Call) -> dict[str, Any]:
    """One response a request, since many servers ignore `n`."""
    system = call.system
    opening = [{"role": "system", "content": system.system_prompt}] if system.system_prompt else []
    messages = [*opening, {"role": "user", "content": system.prompt(call.query)}]
    body = {"model": system.model, "messages": messages, **system.sampling}
    if "seed" in body:  # one seed for all would make the replicates copies
        source = json.dumps([body["seed"], system.name, call.query, call.replicate]).encode()
        body["seed"] = int.from_bytes(hashlib.sha256(source).digest()[:4]) >> 1
    return body


def outcome(reply: Any) -> dict[str, Any]:
    """A row's fields, and the server's `fingerprint`."""
    usage = reply.get("usage") or {}
    if isinstance(reply["choices"][0]["message"].get("content"), dict | int | float):
        raise TypeError("the content is not text")
    text, finish = (replies(reply) or [])[0]
    provider = reply.get("provider")
    return {
        "response": text,
        "finish_reason": finish,
        "served_model": str(reply.get("model") or "") or None,
        **({"provider": provider} if isinstance(provider, str) else {}),
        **{
            name: usage[name] if isinstance(usage.get(name), int) else None
            for name in ("prompt_tokens", "completion_tokens")
        },
        "fingerprint": str(reply.get("system_fingerprint")),
    }


def with_limit_named(sampling: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {name if key in LIMITS else key: value for key, value in sampling.items()}


def other_limit_name(sampling: Mapping[str, Any], error: CallError) -> str | None:
    """The token limit's other name, if the server does not know the one that it was sent."""
    sent = [name for name in LIMITS if name in sampling and name in error.detail]
    if sent and error.cause == "setting" and _UNKNOWN_FIELD.search(error.detail):
        return LIMITS[1 - LIMITS.index(sent[0])]
    return None


def for_ollama(sampling: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that Ollama takes, with the limit under the name that it reads."""
    named = with_limit_named(sampling, "max_tokens")
    return {name: value for name, value in named.items() if name in OLLAMA_TAKES}


def list_models(address: str, key: Key) -> list[str]:
    """The names that a server offers."""
    try:
        return _listed("/models", Client(address, key, timeout=10))
    except CallError as error:
        if key.value and error.cause != "passing":
            # Anthropic's list is no part of its compatible endpoint, and has pages of 20.
            headers = {"x-api-key": key.value, "anthropic-version": "2023-06-01"}
            with suppress(CallError):
                client = Client(address, Key(), timeout=10, headers=headers)
                return _listed("/models?limit=1000", client)
        raise


def _listed(path: str, client: Client) -> list[str]:
    names: set[str] = set()

    async def ask(path: str) -> None:
        names.update(await client.ask(path, None, lambda it: [str(m["id"]) for m in it["data"]]))

    run_concurrently(ask, [path], limit=1, clients=[client])
    return sorted(names)
