"""Queries, a corpus and relevance labels, as rows of a question and its passages."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.files.formats import iter_rows
from pytest_rageval.files.rows import Row

_TEXT_COLUMNS = ("_id", "id", "title", "text", "metadata")
_LABEL_COLUMNS = ("query-id", "corpus-id", "score")
_SET = ("queries", "corpus", "relevant_docs")


def beir_folder(path: Path) -> Path | None:
    """The BEIR folder that a path is, is part of, or has alone inside it."""
    is_part = path.name.partition(".")[0] in ("queries", "corpus")
    inside = [found.parent for found in path.glob("*/qrels")] if path.is_dir() else []
    folders = (path.parent,) if is_part else (path, *inside) if len(inside) == 1 else (path,)
    return next((folder for folder in folders if (folder / "qrels").is_dir()), None)


def labelled_queries(folder: Path, split: str, notes: list[str]) -> Iterator[tuple[Row, list[str]]]:
    """The queries of a split, each with the ids of its relevant documents."""
    queries = {_id(row): row for row in iter_rows(_part(folder, "queries"), _TEXT_COLUMNS)}
    splits = ["test", "dev"] if split == "test" else [split]
    labels = _part(folder / "qrels", *splits)
    if labels.stem != split:
        notes.append(f"There is no {split} split, so the labels are those of {labels.name}.")
    relevant: defaultdict[str, list[str]] = defaultdict(list)
    for row in iter_rows(labels, _LABEL_COLUMNS):
        query, document, score = map(row.text, _LABEL_COLUMNS)
        if not (query and document):
            raise row.error(f"a label needs {', '.join(_LABEL_COLUMNS)}, under that header.")
        if query not in queries:
            raise row.error(f"query {query} is not in the file of queries. Get that file whole.")
        if not score or (score.strip("0.,") and not score.startswith("-")):
            relevant[query].append(document)
    yield from ((row, relevant[name]) for name, row in queries.items() if name in relevant)


def beir_rows(folder: Path, split: str, notes: list[str]) -> Iterator[Row]:
    queries = list(labelled_queries(folder, split, notes))
    wanted = {document for _, documents in queries for document in documents}
    documents = iter_rows(_part(folder, "corpus"), _TEXT_COLUMNS)
    # Without the title, so that a retriever may return it or not.
    corpus = {name: row.text("text", "title") for row in documents if (name := _id(row)) in wanted}
    if missing := sorted(wanted - corpus.keys()):
        notes.append(f"The corpus lacks {len(missing)} relevant documents, such as {missing[0]}.")
    for row, relevant in queries:
        passages = [corpus.get(document) for document in relevant]
        cells = {"id": _id(row), "question": row.text("text"), "passages": passages}
        if isinstance(metadata := row.nested("metadata"), dict) and "answer" in metadata:
            cells["answer"] = metadata["answer"]
        yield Row.of(row.where, cells.items())


def _part(folder: Path, *stems: str) -> Path:
    if found := [file for stem in stems for file in sorted(folder.glob(f"{stem}.*"))]:
        return found[0]
    raise RagevalError(
        f"{folder} has no file named {stems[0]}. A BEIR folder has corpus.jsonl, queries.jsonl "
        "and qrels/test.tsv."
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
