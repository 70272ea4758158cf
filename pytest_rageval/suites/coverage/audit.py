"""The audit of the coverage tasks."""

from statistics import fmean

from pytest_rageval.suites.audit import Audit, by_oracle
from pytest_rageval.suites.coverage.oracles import TASKS, Corpus, answers, chances

_INHERENT = {
    ("last_speaker", "suffix"): "The answer is on the last page.",
    ("final_quarter", "suffix"): "The question names the quarter that settles it.",
    ("widest_span", "ends"): "A span is set by a first and a last speech.",
}


def audit(corpus: Corpus) -> Audit:
    levels = [chances(document) for document in corpus.documents]
    return Audit(
        scores=by_oracle(map(corpus.scores, corpus.documents)),
        chance={task: fmean(level[task] for level in levels) for task in TASKS},
        inherent=_INHERENT,
        documents=[
            {
                "name": document.name,
                "speeches": len(document.speeches),
                "answers": {task: sorted(names) for task, names in answers(document).items()},
            }
            for document in sorted(corpus.documents, key=lambda document: document.name)
        ],
    )
