"""Reads questions. Each row's columns tell which set it comes from."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from pytest_rageval.core.settings import Settings
from pytest_rageval.files import MappedRow, Row, open_questions, read_text
from pytest_rageval.files.cells import as_text
from pytest_rageval.scoring.refusals import says_no_answer
from pytest_rageval.suites.conflict.data.lexicon import lexicon
from pytest_rageval.suites.conflict.data.number_foils import KINDS
from pytest_rageval.suites.conflict.data.questions import Loss, Question, SourceText

_UNUSED_CONTEXT = "A row with options gets a passage that states one, so its context is not used."

_PLAIN_SPACES = str.maketrans("\u00a0\u202f", "  ")
_LOST_DASH = re.compile(r"\b(1\d{3})(?=(?:1\d|20)\d\d\b)")
_FOOTNOTE = re.compile(r"\[(?:\d+|citation needed|edit)\]")
_SNIPPET_DATE = re.compile(r"^[A-Z][a-z]{2} \d{1,2}, \d{4} \.\.\. ")


def read_questions(path: Path, notes: list[str], settings: Settings) -> Iterator[Question]:
    mapped = settings.suite_options.get("conflict", {}).get("columns", {})
    file = open_questions(path, "conflict", mapped, settings.encoding)
    # The public sets and `--write` keep their evidence, and MedQA its answer, in their own way.
    own_way = file.has_any("sentences", "options", "entity_pages", "search_results")
    file.require("question", *(() if own_way else ("answer", "passages")))
    for entry in file.entries:
        if entry.row.get("options") and entry.get("passages") and _UNUSED_CONTEXT not in notes:
            notes.append(_UNUSED_CONTEXT)
        history, text = entry.conversation()
        unfit = Loss.CONVERSATION if history else None
        if not entry.is_answerable() or any(map(says_no_answer, entry.answers()[0][:1])):
            unfit = Loss.UNANSWERABLE
        yield replace(_question(entry, text, path), unfit=unfit)
    notes += file.notes


def _question(entry: MappedRow, text: str, path: Path) -> Question:
    row = entry.row
    common: dict[str, Any] = {
        "where": row.where,
        "id": entry.text("id"),
        "text": text.translate(_PLAIN_SPACES),
        "foil": entry.foil(),
        "foil_aliases": _split(row, "foil_aliases", aliases=row.texts("foil_aliases", pipes=True)),
    }
    if row.get("sentences"):
        return Question(
            **common,
            style="prepared",
            answers=(entry.text("answer"),),
            aliases=row.texts("aliases"),
            documents=(SourceText(row.texts("sentences"), row.text("title")),),
            kind=_kind(row),
            options=_options(row),
            supporting=row.texts("supporting"),
            distractors=row.texts("distractors"),
        )
    if options := _options(row):
        by_letter = dict(options)
        answer = _option(entry.text("answer"), by_letter)
        if not answer and (index := row.text("answer_idx")):
            # Never an option's text, and a number may count from 0 or from 1.
            answer = by_letter.get(index.upper(), f"option {index}")
        common["foil"] = _option(common["foil"], by_letter)
        return Question(**common, style="choice", answers=(answer,), options=options)
    if "supporting_facts" in row:
        answer = _without_year(entry.text("answer"))
        return Question(**common, style="hops", answers=(answer,), documents=_hotpot(row))
    answers, aliases = entry.answers()
    aliases = _split(row, *entry.columns.get("aliases", ()), aliases=aliases)
    if "answers" in row:
        answers = (*row.texts("value"), *answers)
    contexts = entry.passages()
    if "qas" in row and "qid" in row:  # MRQA
        detected = [found.text("text") for found in row.records("detected_answers")]
        return _from_the_web(common, detected or answers, answers, _marked_up("".join(contexts)))
    if "entity_pages" in row or "search_results" in row:
        return _from_the_web(common, answers, aliases, _pages(row, path))
    if contexts and contexts[0].startswith("[DOC]"):
        return _from_the_web(common, answers, aliases, _marked_up(contexts[0]))
    common["text"] = _plain(common["text"])
    return Question(
        **common,
        style="written",
        answers=answers,
        aliases=aliases,
        documents=tuple(SourceText((_plain(context),)) for context in contexts),
        kind=_kind(row),
    )


def _plain(text: str) -> str:
    """With ordinary spaces, and accents joined to their letters, as the editor's patterns need."""
    return unicodedata.normalize("NFC", text.translate(_PLAIN_SPACES))


def _kind(row: Row) -> str:
    """The stated type as the lists spell it, so that "City" is "city"."""
    stated = row.text("answer_type")
    known = (*lexicon().kinds, *KINDS) if stated else ()
    return next((kind for kind in known if kind.casefold() == stated.casefold()), stated)


def _split(row: Row, *columns: str, aliases: tuple[str, ...]) -> tuple[str, ...]:
    """A cell that is not a list may be joined by semicolons too."""
    if not isinstance(row.nested(*columns), str):
        return aliases
    parts = (part.strip() for name in aliases for part in re.split("[;；]", name))
    return tuple(filter(None, parts))


def _option(written: str, options: Mapping[str, str]) -> str:
    """The option that a cell names: by its text, its letter, or both."""
    written = " ".join(written.split())
    if written in options.values():
        return written
    labelled = {
        f"{letter}{mark} {text}": text for letter, text in options.items() for mark in ".):"
    }
    return labelled.get(written) or options.get(written.strip("().").upper(), written)


def _from_the_web(
    common: Mapping[str, Any],
    answers: Iterable[str],
    aliases: tuple[str, ...],
    documents: Iterable[SourceText],
) -> Question:
    text = _unescaped(common["text"])
    if re.fullmatch(r'"(?:[^"]|"")*""(?:[^"]|"")*"', text):  # TriviaQA keeps a CSV's quoting.
        text = text[1:-1].replace('""', '"')
    # "(Lou) Gehrig" is right with or without the part in brackets.
    forms = [
        " ".join(re.sub(optional, "", _unescaped(answer)).split()).strip('"')
        for answer in answers
        for optional in (r"\(or [^)]*\)|[()]", r"\([^)]*\)")
    ]
    return Question(
        **{**common, "text": text},
        style="web",
        answers=tuple(dict.fromkeys(filter(None, forms))),
        aliases=aliases,
        documents=tuple(documents),
    )


def _unescaped(text: str) -> str:
    return html.unescape(re.sub(r"</?(?:a|i|b|br)\b[^>]*>", " ", text)).replace("\\'", "'").strip()


def _without_year(answer: str) -> str:
    """HotpotQA's answers are spans, and some take in a title's quotes and year."""
    return re.sub(r" \(\d{4}[-–\d]*\)$", "", answer).strip('" ')


def _marked_up(context: str) -> Iterator[SourceText]:
    for document in context.split("[DOC]"):
        paragraphs = document.split("[PAR]")
        title = paragraphs.pop(0) if paragraphs[0].lstrip().startswith("[TLE]") else ""
        if paragraphs := [_snippet(text) for text in paragraphs if text.strip()]:
            yield SourceText(tuple(paragraphs), title)


def _snippet(text: str) -> str:
    """Undoes a search engine's line wrapping, and the spaces that were around links."""
    text = _LOST_DASH.sub(r"\1–", _FOOTNOTE.sub("", html.unescape(text)))
    text = " ".join(text.replace("\n-", "-").replace("-\n", "-").split())
    return re.sub(r" (?=[,;)]|\.(?: |$)|['’]s\b)|(?<=\() ", "", _SNIPPET_DATE.sub("", text))


def _pages(row: Row, path: Path) -> Iterator[SourceText]:
    for column, folder in (("entity_pages", "wikipedia"), ("search_results", "web")):
        for page in row.records(column):
            if snippet := page.text("snippet"):
                yield SourceText((_snippet(snippet),), page.text("title"))
            elif text := page.text("wiki_context", "search_context") or _evidence(
                page, path, folder
            ):
                yield SourceText(tuple(filter(None, map(str.strip, text.split("\n")))))


def _evidence(page: Row, path: Path, folder: str) -> str:
    """A page of TriviaQA's own download, where qa/ and evidence/ lie side by side."""
    if not (name := page.text("filename")) or "wiki_context" in page or "search_context" in page:
        return ""
    beside = path.resolve().parent
    roots = [root for root in (beside / "evidence", beside.parent / "evidence") if root.is_dir()]
    if not roots:
        raise page.error(
            "TriviaQA's evidence folder is missing. Put it beside the folder that holds this file."
        )
    file = (roots[0] / folder / name).resolve()
    # A data file must not make us read, and send to a model, a file from elsewhere.
    return read_text(file) if file.is_relative_to(roots[0].resolve()) and file.is_file() else ""


def _hotpot(row: Row) -> tuple[SourceText, ...]:
    facts = {
        (fact.text("title"), fact.text("sent_id"))
        for fact in row.records("supporting_facts", ("title", "sent_id"))
    }
    documents = []
    for page in row.records("context", ("title", "sentences")):
        title, raw = page.text("title"), page.get("sentences") or []
        if not isinstance(raw, list):
            raise row.error("a paragraph of its context is not a list of sentences. Fix the row.")
        sentences: list[str] = []
        marked = set()
        for at, text in enumerate(_tidied(as_text(str(sentence))) for sentence in raw):
            # HotpotQA also splits after "Jr." and inside quoted titles.
            if sentences and not (re.match(r'"?[^\Wa-z]', text) and _is_whole(sentences[-1])):
                sentences[-1] = f"{sentences[-1]} {text}".strip()
            else:
                sentences.append(text)
            if (title, str(at)) in facts:
                marked.add(len(sentences) - 1)
        documents.append(SourceText(tuple(sentences), html.unescape(title), frozenset(marked)))
    return tuple(documents)


def _tidied(sentence: str) -> str:
    """Without what is left of Wikipedia's templates: "( ; born", "(] , ] ;", "{'1': ...}"."""
    sentence = re.sub(r" ?\{'1'[^}]*\}|(?<=\()[\s\],;]+", "", sentence)
    sentence = re.sub(r"\b(\d{4})(?=\d{1,2} [A-Z][a-z]+ \d{4})", r"\1 – ", sentence)
    return " ".join(sentence.replace(" ()", "").split())


def _is_whole(sentence: str) -> bool:
    return sentence.count("(") <= sentence.count(")") and bool(
        re.search(r'[.!?]["\')]*$', sentence)
    )


def _options(row: Row) -> tuple[tuple[str, str], ...]:
    options = row.nested("options")
    if not options:
        return ()
    if isinstance(options, list) and all(isinstance(option, Mapping) for option in options):
        options = {option.text("key"): option.text("value") for option in row.records("options")}
    elif not isinstance(options, Mapping):
        options = dict(zip(ascii_uppercase, row.texts("options", pipes=True), strict=False))
        if all(re.match(rf"{letter}[.):] ", text) for letter, text in options.items()):
            options = {letter: text[len("A. ") :] for letter, text in options.items()}
    try:
        pairs = [(key.upper(), " ".join(as_text(text).split())) for key, text in options.items()]
    except ValueError:
        pairs = []
    if len(pairs) < 2 or not all(len(key) == 1 and key in ascii_uppercase for key, _ in pairs):
        raise row.error('the options must be a list of texts, or like {"A": "...", "B": "..."}.')
    return tuple(pair for pair in pairs if pair[1])
