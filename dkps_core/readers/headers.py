"""What column headers mean, in the words and languages that people use."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Within each role, the earlier name wins where a table has several.
SYNONYMS = {
    "model": _words(
        "model model_name modelname model_id llm llm_name llm_model ai_model language_model "
        "model_name_or_path generator system_name "
        "model_used model_label model_version chatbot engine checkpoint "
        "modell modele modelo modello malli модель 模型 模型名称 モデル 모델"
    ),
    "query": _words(
        "query_id question_id prompt_id problem_id task_id item_id instance_id example_id doc_id "
        "input_id instruction_id case_id test_id qid q_id queryid questionid promptid custom_id "
        "query_index question_index prompt_index query_idx question_idx prompt_idx "
        "question_number question_no prompt_number query_number frage_id 问题编号 题号"
    ),
    "query_text": _words(
        "query question query_text q_text question_text prompt prompt_text instruction "
        "user_prompt "
        "user_query user_question user_message user_input input input_text problem queries "
        "questions prompts inputs model_input "
        "frage pregunta pergunta domanda vraag pytanie fraga soru requete consulta вопрос запрос "
        "问题 提问 提示词 题目 質問 プロンプト 질문 프롬프트"
    ),
    "replicate": _words(
        "replicate replicate_id replicate_index replicate_number rep replication repetition repeat "
        "response_id response_index sample sample_index sample_idx sample_number run run_id "
        "run_index trial epoch iteration attempt generation_id draw wiederholung 重复"
    ),
    "response": _words(
        "response responses response_text model_response llm_response ai_response output outputs "
        "model_output llm_output output_text completion completions generation generations "
        "generated_text generated_response generated_answer model_answer llm_answer reply "
        "actual_output actual_response raw_response raw_output model_reply generated "
        "generated_output predicted_answer predicted_output predicted_response pred_answer "
        "model_patch prediction predictions predicted_text predict pred model_generation "
        "assistant assistant_response samples antwort "
        "reponse respuesta resposta risposta antwoord odpowiedz svar cevap ответ 回答 回复 输出 "
        "模型回答 応答 出力 응답 답변"
    ),
    "score": _words(
        "score is_correct correct passed accuracy acc grade rating reward exact_match scores "
        "bewertung puntuacion ocena оценка 得分 分数 评分"
    ),
    "vector": _words("embedding embeddings vector vectors response_embedding emb"),
    "image": _words("image image_path image_file img picture filename file_name file path"),
}
# These have the role only where no better column does.
FALLBACKS = {
    "model": _words("system agent provider bot variant"),
    "query": _words("id uid sample_id item idx index no nr number task q"),
    "response": _words("text answer answers answer_text content message result"),
}
RUN = re.compile(
    r"(?:run|seed|rep|replicate|trial|sample|attempt|iter(?:ation)?)[ _=#-]?([0-9]{1,10})",
    re.IGNORECASE,
)
_COUNTER = re.compile(r".*\d\)?|[a-zA-Z]|[\w-]{16,}|(?=.*\d)[0-9a-f-]{6,}")
# What stands under such a key describes another model, or another text, than the one under study.
OTHERS = re.compile(
    r"judg|grad|eval|metric|scor|reference|expected|embed|gold|usage|^error$|^reasoning$|^th(ink|ought)"
)
JUDGING = re.compile(r"(^|_)(judg\w*|grader?|evaluator|verdicts?|winner|critique|rater)(_|$)")
_RESPONSE = (
    r"(?:(?:response|output|answer|completion|generation|sample|conversation|prediction)s?|"
    r"reply|replies|(?:predicted|generated|pred)(?![ _-](?:at|on|by)\b))"
)
_AFFIXED = re.compile(
    rf"(?:model_|llm_)?{_RESPONSE}(?:[ _.:-]+|(?=\d))(.+)|(.+?)[ _.:-]+{_RESPONSE}", re.IGNORECASE
)
_ASKING = re.compile(
    r"(.+_)?(prompt|question|query|instruction)(_text(_[a-z]+)?)?|(prompt|question|query)_[a-z]{2}"
)
# Columns that describe the system, so that responses which differ in one are no replicates.
_SETTING = re.compile(
    r"temp(erature)?|top_?[pk]|min_p|max_(new_|output_|completion_)?tokens|num_predict|do_sample|"
    r"(frequency|presence|repetition|repeat)_penalty|(reasoning_)?effort|thinking_budget|"
    r"budget_tokens|verbosity|system(_prompt|_message|_instruction)?|persona|quanti[sz]ation|"
    r"((n|num|k)_?)?(few_?)?shots?|(steering|prefix)_prompt"
)
_CONDITION = re.compile(
    r"(\w+_)?(condition|variant|experiment|treatment|arm)(_name)?|prompt_(type|version|style)|"
    r"model_version|checkpoint|revision"
)
# Words by which a header shows that its column is no response, with what it is.
_ASIDES = {
    "reasoning": r"reasoning|thinking|thoughts?|scratchpad|rationale",
    "a judgment": r"judg\w*|grader?|eval(uator|uation)?|verdicts?|winner|best|critique|feedback|"
    r"explanation|comments?|remarks?|notes?|review(er)?|scores?|rating|备注",
    "a reference": r"reference|ref|expected|gold(en)?|gt|true|truth|target|label|correct|human|"
    r"ideal|solution|key|^answer$|.*(参考|标准|正解|эталон).*",
    "the input": r"contexts?|system_prompt|options?|choices?|^[a-e]$|user|tool|retrieved|"
    r"passages?|chunks?|documents|docs",
    "a description": r"categor(y|ia|ie)|kategorie|type|topic|subject|domain|sources?|dataset|split|"
    r"language|lang|difficulty|level|tags?|date|time|timestamp|ids?|author|status|error|"
    r"reason|detail|url|path|file|task|theme|group|format|tokens?|latency|cost|length|^column_\d+$|категория|"
    r".*(类型|类别|分类|来源).*",
}
_ASIDE_WORDS = {why: re.compile(rf"(^|_)({words})(_|$)") for why, words in _ASIDES.items()}
# Beside "response" or "answer", these name a stage of one text, and not a model.
_STAGE = re.compile(
    r"((raw|full|final|parsed|extracted|clean(ed)?|original|(post_?)?processed|normali[sz]ed|short|"
    r"long|model|llm|ai|assistant|agent|bot|text|content|predicted|generated|answer|output|"
    r"response)_?)+"
)
_MODEL_NAME = re.compile(
    r"gpt|claude|llama|gemini|gemma|mi[sx]tral|qwen|deepseek|falcon|vicuna|alpaca|olmo|smollm|grok|"
    r"sonnet|opus|haiku|copilot|glm|dall.?e|midjourney|diffusion|sdxl|imagen|(?<![a-z])"
    r"(phi|o[134]|bard|palm|flux|baseline|\d+(\.\d+)?b)(?![a-z])|"
    r"(?<![a-z])(model|llm)(?![a-z]|[ _-](patch|name|path|text|sa[iy]|res|out|ans|pred|type|id))",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def normal(header: str) -> str:
    """A header without its case, accents and punctuation: "Query ID" gives query_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200])
    bare = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", spaced))
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", bare).casefold()).strip("_")


_ROLES = {
    word: role for kind in (FALLBACKS, SYNONYMS) for role, words in kind.items() for word in words
}


@lru_cache(maxsize=4096)
def role_of(header: str, *, vague: bool = True) -> str | None:
    """The role that a header suggests, if any. `vague` includes the fallbacks."""
    role = _ROLES.get(word := normal(header))
    return role if role is None or vague or word in SYNONYMS.get(role, ()) else None


def matching(headers: list[str], words: tuple[str, ...]) -> list[str]:
    """The headers that are among some words, best first."""
    found = [header for header in headers if normal(header) in words]
    return sorted(found, key=lambda header: words.index(normal(header)))


@lru_cache(maxsize=4096)
def aside(header: str) -> str | None:
    """What a column holds, where its header rules out responses: a reference, say."""
    name = normal(header)
    if _MODEL_NAME.search(re.sub("model|llm", "", name)):  # `gpt-4 verdict`, but `o1 thinking`
        name = "" if name.endswith("thinking") else f"x_{name.rpartition('_')[2]}"
    return next((why for why, words in _ASIDE_WORDS.items() if words.search(name)), None)


def singular(name: str) -> str:
    """What one item of a collection such as `queries` is called."""
    return re.sub("ies$", "y", name).removesuffix("s")


def is_stage(name: str) -> bool:
    """Whether a name such as `raw` or `final` says how far a response was processed."""
    return bool(_STAGE.fullmatch(normal(name)))


def is_counter(value: str) -> bool:
    """Whether a value could number or identify a replicate, unlike a name such as `baseline`."""
    return bool(_COUNTER.fullmatch(value))


def wide_name(header: str) -> str | None:
    """What is left of a header such as `gpt4_response`, or None if it has no such word."""
    header = header.removesuffix("_text")
    found = _AFFIXED.fullmatch(header) if len(header) < 200 else None
    return (found[1] or found[2]) if found else None


def is_prompt(header: str) -> bool:
    """Whether a header such as `French prompt` stands over queries."""
    return bool(_ASKING.fullmatch(normal(header))) and not (
        is_setting(header) or JUDGING.search(normal(header))
    )


def is_condition(header: str) -> bool:
    """Whether a header names the arm of an experiment."""
    return bool(_CONDITION.fullmatch(normal(header)))


def is_setting(header: str) -> bool:
    """Whether a header names a setting of the system, such as its temperature."""
    return bool(_SETTING.fullmatch(normal(header)))


@lru_cache(maxsize=4096)
def looks_like_model(name: str) -> bool:
    """Whether a name holds a well-known model family, or a size such as 7b."""
    return bool(_MODEL_NAME.search(name))


def _model_headers(headers: list[str]) -> list[str]:
    """Such as `answer_model`, but not the judge's, nor that of one side of a pair."""
    named = [h for h in headers if re.fullmatch(r"\w+_(model|llm)(_name|_id)?", normal(h))]
    sides = {f"{normal(wide_name(header) or header)}_model" for header in headers}
    if len(sides.intersection(map(normal, named))) > 1:
        return []
    others = "judg|grad|eval|embed|best|ref|user|rewa|attack|question|prompt|simul"
    answering = [header for header in named if not re.search(others, normal(header))]
    return sorted(answering, key=lambda header: not re.match("target|answer|resp", normal(header)))


# In which order roles are given: each with what finds its headers, and whether those are vague.
PREFERENCE: list[tuple[str, Callable[[list[str]], list[str]], bool]] = [
    *((role, partial(matching, words=words), False) for role, words in SYNONYMS.items()),
    ("model", _model_headers, False),
    ("query_text", lambda headers: list(filter(is_prompt, headers)), True),
    *((role, partial(matching, words=words), True) for role, words in FALLBACKS.items()),
]
