"""Queries, a corpus and relevance labels, as rows of a question and its passages."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.files.formats import iter_rows
from pytest_rageval.files.grid import HEADER_WITHIN
from pytest_rageval.files.rows import Row, column_key
from pytest_rageval.files.text import read_text

_TEXT_COLUMNS = ("_id", "id", "title", "text", "metadata")
_LABEL_COLUMNS = ("query-id", "corpus-id", "score")
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_QUOTED = re.compile(r'^"((?:[^"]|"")*)"$')
_SET = ("queries", "corpus", "relevant_docs")


def beir_folder(path: Path) -> Path | None:
    """The BEIR or TREC folder that a path is, is part of, or has alone inside it."""
    if path.name.partition(".")[0] in ("queries", "corpus"):
        return path.parent if (path.parent / "qrels").is_dir() else None
    if not path.is_dir():
        has_queries = any(path.parent.glob("queries.*")) or any(path.parent.glob("topics.*"))
        return path.parent if path.name.startswith("qrels") and has_queries else None
    inside = [found.parent for found in path.glob("*/qrels")]
    return path if any(path.glob("qrels*")) else inside[0] if len(inside) == 1 else None


def labelled_queries(
    path: Path, split: str, notes: list[str]
) -> Iterator[tuple[Row, dict[str, float]]]:
    """The queries of a split, each with the ids and grades of its relevant documents."""
    folder = beir_folder(path) or path
    queries = {_id(row): row for row in _texts(_part(folder, "queries", "topics"))}
    relevant: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for row in _labels(_labels_file(path, folder, split, notes)):
        query, document, score = map(row.text, _LABEL_COLUMNS)
        if not (query and document and _NUMBER.fullmatch(score or "1")):
            raise row.error(
                f"a label needs {', '.join(_LABEL_COLUMNS)} (a number) under that header. With no "
                "header, write every line as `QUERY 0 DOCUMENT GRADE`."
            )
        if query not in queries:
            raise row.error(f"query {query} is not in the file of queries. Get that file whole.")
        if (grade := float(score.replace(",", ".") or 1)) > 0:
            relevant[query][document] = grade
    if not relevant:
        raise RagevalError(f"No label in {folder} has a score above 0, so nothing is relevant.")
    yield from ((row, relevant[name]) for name, row in queries.items() if name in relevant)


def beir_rows(path: Path, split: str, notes: list[str]) -> Iterator[Row]:
    queries = list(labelled_queries(path, split, notes))
    wanted = {document for _, documents in queries for document in documents}
    corpus = {}
    for file in sorted((beir_folder(path) or path).glob("corpus.*"))[:1]:
        # Without the title, so that a retriever may return it or not.
        corpus = {_id(row): row.text("text", "title") for row in _texts(file) if _id(row) in wanted}
        if lost := sorted(wanted - corpus.keys()):
            notes.append(f"The corpus lacks {len(lost)} relevant documents, such as {lost[0]}.")
    for row, relevant in queries:
        cells = {"id": _id(row), "question": row.text("text"), "reference_context_ids": relevant}
        passages = {"passages": [corpus.get(document) for document in relevant]} if corpus else {}
        if isinstance(metadata := row.nested("metadata"), dict) and "answer" in metadata:
            cells["answer"] = metadata["answer"]
        yield Row.of(row.where, {**cells, **passages}.items())


def _labels_file(path: Path, folder: Path, split: str, notes: list[str]) -> Path:
    if not (folder / "qrels").is_dir():
        files = [path] if path.is_file() else sorted(folder.glob("qrels*"))
        if len(files) > 1:
            raise RagevalError(f"{folder} has {files[0].name} and {files[1].name}. Name one.")
        return files[0]
    labels = _part(folder / "qrels", *(["test", "dev"] if split == "test" else [split]))
    if labels.stem != split:
        notes.append(f"There is no {split} split, so the labels are those of {labels.name}.")
    return labels


def _labels(path: Path) -> Iterator[Row]:
    """From BEIR's table, or from TREC's lines of query, iteration, document and grade."""
    lines = list(_lines(path, "\t;, "))
    if not (lines and _NUMBER.fullmatch(lines[0][1][-1])):
        yield from iter_rows(path, _LABEL_COLUMNS)
        return
    for where, cells in lines:
        if len(cells) not in (3, 4) or len(cells) != len(lines[0][1]):
            raise RagevalError(f"{where}: write a label as `QUERY 0 DOCUMENT GRADE`.")
        yield Row.of(where, zip(_LABEL_COLUMNS, (cells[0], *cells[-2:]), strict=True))


def _texts(path: Path) -> Iterator[Row]:
    """From a table with `_id` and `text`, or from lines of an id, a tab and a text."""
    lines = list(_lines(path, "\t")) if {".tsv", ".txt"} & {*path.suffixes} else []
    if not lines or any("text" in map(column_key, cells) for _, cells in lines[:HEADER_WITHIN]):
        yield from iter_rows(path, _TEXT_COLUMNS)
        return
    for where, cells in lines:
        if len(cells) != 2:
            raise RagevalError(f"{where}: write a query or a document as its id, a tab, its text.")
        yield Row.of(where, zip(("_id", "text"), cells, strict=True))


def _lines(path: Path, delimiters: str) -> Iterator[tuple[str, list[str]]]:
    """The cells of each line of a file that may have no header. A quote need not be closed."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        parts = line.split(next((mark for mark in delimiters if mark in line), "\t"))
        cells = (_QUOTED.sub(lambda found: found[1].replace('""', '"'), p.strip()) for p in parts)
        if filled := [cell for cell in cells if cell]:
            yield f"{path}, line {number}", filled


def _part(folder: Path, *stems: str) -> Path:
    if found := [file for stem in stems for file in sorted(folder.glob(f"{stem}.*"))]:
        return found[0]
    raise RagevalError(
        f"{folder} has no file named {stems[0]}. A BEIR folder has corpus.jsonl, queries.jsonl "
        "and qrels/test.tsv, and a TREC folder has queries.tsv and qrels.txt."
    )


def _id(row: Row) -> str:
    if not (name := row.text("_id", "id")):
        raise row.error("'_id' is missing or empty. Correct or remove the line.")
    return name


def is_retrieval_set(row: Row) -> bool:
    """Whether the row is LlamaIndex's whole retrieval data set."""
    return "relevant_docs" in row and all(isinstance(row.get(name), dict) for name in _SET)


def retrieval_set_rows(whole: Row) -> Iterator[Row]:
    queries, corpus, relevant = map(whole.get, _SET)
    for name, question in queries.items():
        labels = Row.of(f"{whole.where}, query {name}", [("relevant_docs", relevant.get(name))])
        documents = labels.texts("relevant_docs")
        if missing := [document for document in documents if document not in corpus]:
            raise labels.error(f"document {missing[0]} is not in 'corpus'. Export the set whole.")
        passages = [corpus[document] for document in documents]
        yield Row.of(labels.where, {"id": name, "question": question, "passages": passages}.items())
