"""Reads what a pipeline returns: a pair, a dict, or an object of a RAG library."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Query, Reply

_SHAPE = "Return (answer, passages), or a dict or object with `answer` and `passages`."
_ANSWER = ("answer", "response", "result", "answers", "replies", "messages")
_ANSWER_TEXT = ("content", "text", "data")
_PASSAGES = (
    *("passages", "contexts", "retrieved_contexts", "context"),
    *("source_nodes", "source_documents", "documents"),
)
_TEXT = ("text", "page_content", "content")
_ID = ("id", "id_", "_id", "doc_id")
_USAGE = ("usage", "usage_metadata")
_COUNTS = (
    ["total_tokens"],
    ["prompt_tokens", "completion_tokens"],
    ["input_tokens", "output_tokens"],
)


def reply_from(result: Any, query: Query) -> Reply:
    answer, passages = _parts(result)
    if not query.wants_answer:
        answer = ""
        passages = result if _is_list(result) and not _is_list(passages) else passages
    # A reply from `rageval.ask` also tells whether the token limit cut it off.
    reply = Reply(answer) if isinstance(answer, str) else answer
    if reply is None:
        raise RagevalError(
            f"The pipeline returned a {type(result).__name__} with no answer text. {_SHAPE} "
            "For a retriever alone, set pipeline.retrieval_only."
        )
    if passages is None and query.passages is None:
        raise RagevalError(f"The pipeline returned no passages, so retrieval is unknown. {_SHAPE}")
    texts, ids = (query.passages, None) if passages is None else _read(passages, query)
    if query.passages is not None and not _only_from(texts or (), query.passages):
        raise RagevalError(
            "The pipeline retrieved its own passages in place of the injected ones. "
            "Retrieve only when `passages is None`: an empty list means no context."
        )
    return Reply(
        reply.text,
        reply.finish,
        reply.problem,
        passages=texts,
        passage_ids=ids,
        tokens=_tokens(result),
    )


def _tokens(result: Any) -> int | None:
    """The `usage` of the result, or of the answer in it, as a number or as libraries give it."""
    first = result[0] if isinstance(result, tuple | list) and result else None
    for holder in (result, first, _field(result, _ANSWER)):
        usage = _field(holder, _USAGE)
        if usage is None:
            usage = _field(_field(holder, ("meta", "metadata")), _USAGE)
        for parts in ([usage], *([_field(usage, (n,)) for n in names] for names in _COUNTS)):
            if all(isinstance(part, Real) and 0 <= float(part) < math.inf for part in parts):
                return round(float(sum(parts)))
    return None


def _parts(result: Any) -> tuple[str | Reply | None, Any]:
    """The answer and the passages, each None where the result has none."""
    if isinstance(result, str | Reply):
        return result, None
    answer, passages = _answer(result), _field(result, _PASSAGES)
    if answer is None and isinstance(result, tuple | list) and len(result) == 2:
        first, second = result
        # Two passages are no pair of an answer and its passages.
        if isinstance(result, tuple) or _is_list(second):
            return _answer(first), None if isinstance(first, tuple) else second
    if passages is None and (answers := _field(result, ("answer", "answers"))):
        passages = _parts(answers[0] if isinstance(answers, list) else answers)[1]
    if answer is None and isinstance(result, Mapping):
        # Haystack gives each component's outputs under its name, in the order in which they ran.
        parts = [_parts(part) for part in result.values() if isinstance(part, Mapping)]
        for said, found in parts:
            answer = answer if said is None else said
            passages = passages if found is None else found
    return answer, passages


def _answer(value: Any) -> str | Reply | None:
    if value is None or isinstance(value, str | Reply):
        return value
    for name in (*_ANSWER, *_ANSWER_TEXT):
        part = _field(value, (name,))
        if isinstance(part, list) and name == "content":  # A message in blocks.
            return "".join(p if isinstance(p, str) else _field(p, ("text",)) or "" for p in part)
        if isinstance(part, list) and name in ("answers", "replies", "messages") and part:
            part = part[-1 if name == "messages" else 0]
        if (found := _answer(part)) is not None:
            return found
    return None


def _read(passages: Any, query: Query) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    """The passages' texts, and their ids if any has one."""
    if not _is_list(passages):
        raise RagevalError(f"The pipeline's passages are a {type(passages).__name__}. Give a list.")
    texts, ids = [], []
    for passage in passages:
        if type(passage) is tuple and len(passage) == 2 and hasattr(passage[1], "__float__"):
            passage = passage[0]  # With its score.
        name = passage if isinstance(passage, Integral) else _id(passage)
        ids.append("" if name is None else str(name).strip())
        text = passage if isinstance(passage, str) else _field(passage, _TEXT)
        if text is None and ids[-1] and not query.wants_answer:
            text = ids[-1]
        if not isinstance(text, str):
            raise RagevalError(
                "A passage of the pipeline has no text. Give texts, or objects with .text."
            )
        texts.append(text)
    return tuple(texts), tuple(ids) if any(ids) else None


def _id(passage: Any) -> Any:
    own = _field(passage, _ID)
    return _field(_field(passage, ("metadata", "meta")), _ID) if own is None else own


def _only_from(texts: tuple[str, ...], injected: tuple[str, ...]) -> bool:
    """Reranking, cutting and labelling the given passages are the pipeline's right."""
    given = [" ".join(passage.split()) for passage in injected]
    used = (" ".join(text.split()) for text in texts)
    return all(any(text in passage or passage in text for passage in given) for text in used)


def _is_list(value: Any) -> bool:
    # A pydantic object iterates over its fields.
    single = isinstance(value, str | Mapping) or hasattr(value, "model_dump")
    return isinstance(value, Iterable) and not single


def _field(value: Any, names: tuple[str, ...]) -> Any:
    found = (value.get(n) if isinstance(value, Mapping) else getattr(value, n, None) for n in names)
    return next((part for part in found if part is not None), None)
