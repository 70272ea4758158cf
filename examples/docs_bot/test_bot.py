import re
from pathlib import Path

import bm25s
import pytest

WORDS = " ".join(path.read_text("utf-8") for path in sorted(Path("docs").rglob("*.md"))).split()
SETTINGS = {"small_top1": (40, 1), "small_top3": (40, 3), "large_top1": (120, 1)}
PROMPT = "{}\n\nAnswer briefly from the text above, or say that you don't know.\nQuestion: {}"


@pytest.fixture(params=SETTINGS)
def bot(request, rageval):
    size, top = SETTINGS[request.param]
    chunks = [" ".join(WORDS[at : at + size]) for at in range(0, len(WORDS), size // 2)]
    index = bm25s.BM25(corpus=chunks)
    index.index([re.findall(r"\w+", chunk.lower()) for chunk in chunks], show_progress=False)

    def answer(question):
        query = re.findall(r"\w+", question.lower())
        passages = list(index.retrieve([query], k=top, show_progress=False).documents[0])
        return rageval.ask(PROMPT.format("\n\n".join(passages), question), max_tokens=64), passages

    return answer


@pytest.mark.rageval("pipeline", pipeline="bot")
def test_bot(case, rageval):
    rageval.run(case)
