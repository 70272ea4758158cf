"""The question file. It is only ever added to, since it may hold a reviewer's corrections."""

import json
from dataclasses import asdict
from pathlib import Path

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.files import iter_rows
from pytest_rageval.files.text import read_start
from pytest_rageval.questions.drafting import DraftQuestion
from pytest_rageval.scoring.answers import token_f1
from pytest_rageval.scoring.matching import mentions
from pytest_rageval.scoring.refusals import says_no_answer

_ALIKE = 0.7


class WrittenFile:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".jsonl":
            raise RagevalError(f"{path} will hold JSON lines. Give it the ending .jsonl.")
        self.path = path
        self.writer = ""
        """The model that new rows name."""
        self.rows: list[DraftQuestion] = []
        self._ends_open = False
        if path.exists() and (content := read_start(path, path.stat().st_size)).strip():
            self._check_appendable(content)
            self._ends_open = not content.endswith(b"\n")
            for row in iter_rows(path, ["question"], []):
                if not row.text("question"):
                    raise row.error("this row has no question. Name a new file with --out.")
                answer = next(iter(row.texts("answer")), "")
                self.rows.append(
                    DraftQuestion(row.text("id"), row.text("question"), answer, (), "")
                )

    def _check_appendable(self, content: bytes) -> None:
        try:
            json.loads(content.decode("utf-8-sig").strip().split("\n")[0]).keys()
        except (ValueError, AttributeError):
            raise RagevalError(
                f"Rows cannot be added to {self.path}. Save it as UTF-8 with one JSON object "
                "a line, or name a new file with --out."
            ) from None

    @property
    def unanswerable(self) -> int:
        return sum(says_no_answer(row.answer) for row in self.rows)

    def repeats(self, draft: DraftQuestion) -> bool:
        """One word can make another question, so like words count only with a like answer."""
        for row in self.rows:
            likeness = token_f1(draft.question, row.question)
            agree = mentions(draft.answer, [row.answer]) or mentions(row.answer, [draft.answer])
            if likeness == 1 or (likeness >= _ALIKE and agree):
                return True
        return False

    def add(self, draft: DraftQuestion) -> None:
        row = asdict(draft) | {"origin": "model-written", "writer": self.writer}
        line = json.dumps(row, ensure_ascii=False) + "\n"
        if self._ends_open:
            line = "\n" + line
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(line.encode(errors="backslashreplace"))
        except OSError as error:
            raise RagevalError(
                f"Cannot write {self.path}: {error.strerror}. Name another file with --out."
            ) from None
        self._ends_open = False
        self.rows.append(draft)
