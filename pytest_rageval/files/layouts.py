"""What columns are called and how tools lay out their files, as data for the mapper."""

from collections.abc import Mapping
from dataclasses import dataclass, field

RETRIEVED = (
    *("retrieved_contexts", "retrieval_context", "retrieved_context", "retrieved_documents"),
    *("source_documents", "source_nodes"),
)
EVIDENCE = (
    *("evidence", "reference_contexts", "ground_truth_context", "ground_truth_contexts"),
    *("reference_context", "evidence_list", "evidence_text"),
)
TRUTH = (
    *("ground_truth", "ground_truths", "expected_output", "expected_answer", "reference_answer"),
    *("gold_answer", "truth", "ground_truth_answer", "gt_answer", "expected_response"),
    *("reference_answers", "gold_answers", "golden_answer", "golden_answers", "correct_answer"),
    *("true_answer", "ideal_answer"),
)
"""Names that can only mean the right answer."""
MAYBE_REPLY = ("answer", "answers")
"""Beside one of `TRUTH`, these hold what a system once said."""
MAYBE_TRUTH = ("references", "expected", "ideal", "gold", "target")
"""These may mean something else, and give way to one of `TRUTH` too."""
_REPLY = (
    *("actual_output", "generated_answer", "actual_answer", "predicted_answer", "model_answer"),
    *("agent_answer", "rag_answer", "model_response", "rag_response", "model_output"),
)

NAMES = {
    "id": ("id", "_id", "question_id", "claim_id", "qid"),
    "claim": ("claim", "statement", "hypothesis"),
    "label": ("label", "verdict", "gold_label"),
    "question": ("question", "user_input", "input", "query"),
    "response": ("response", *_REPLY, "prediction", "output", "answer"),
    "answer": ("reference", *TRUTH, *MAYBE_REPLY, *MAYBE_TRUTH),
    "aliases": ("aliases", "answer_aliases"),
    "passages": (
        *EVIDENCE,
        *("passages", "passage", "context", "contexts", "documents", "premise", *RETRIEVED),
    ),
    "reference_context_ids": ("reference_context_ids", "relevant_ids", "relevant_doc_ids"),
    "retrieved_context_ids": ("retrieved_context_ids", "retrieved_ids", "passage_id"),
    "distractors": ("distractors",),
    "unsettled": ("unsettled",),
    "foil": ("foil",),
    "must_pass": ("must_pass",),
    "history": ("history", "conversation_history", "chat_history"),
}
"""Each role's usual names, the preferred first."""
LOG_ROLES = ("response", "retrieved_context_ids")
"""What a system gave."""
MEMBERS = {
    "question": ("messages", "prompt", "message", "query_str", "args", "content", "text"),
    "response": ("result", "content", "text", "messages", "choices", "generations"),
    "answer": ("output", "response", "result", "text", "value", "content"),
}
"""More names, which say as much only inside one of `GROUPS`."""
LOOKS_LIKE = {
    "answer": r"(references?|.*truths?|expected(answer|output)s?)\d*",
    "passages": r"(.*(context|passage|chunk)s?|retrieved(doc|text)s?)\d*",
}
"""Columns that it would be unsafe to pass over while the role has none."""
OF_A_RUN = r"executiontime|feedback.+|latency.*|traceid|sessionid|(response|actualoutput).+"
"""Columns which show that the file's outputs are a system's."""

PASSAGE_HOLDERS = ("document", "node", "kwargs")
"""OpenInference, LlamaIndex and LangChain wrap a passage's fields in one of these."""
PASSAGE_IDS = ("id", "id_", "_id", "doc_id", "metadata.id", "metadata.doc_id", "meta.id")
PASSAGE_FIELDS = ("text", "content", "page_content", "passage")
"""Where an object keeps its passage, which follows the object's `title`."""
EXCERPT_FIELDS = ("fact", "evidence_text")
"""Where it keeps a quotation, which a retrieved chunk holds without the title."""
UNANSWERABLE = {
    "is_impossible": ("true", "1", "yes"),
    "unanswerable": ("true", "1", "yes"),
    "answerable": ("false", "0", "no"),
    "question_type": ("null_query",),
}
"""Columns, and the values by which they say that a question has no answer."""
NESTED_ROWS = ("paragraphs", "qas")
"""SQuAD's lists within lists, down to the questions that share a `context`."""
GROUPS = {
    **dict.fromkeys(("inputs", "input", "vars"), "input"),
    **dict.fromkeys(("outputs", "output", "response", "actual_output"), "output"),
    **dict.fromkeys(("reference_outputs", "reference", "expected_output"), "expected"),
}
"""Objects whose members are columns, such as `inputs.question`, and the side of each."""


@dataclass(frozen=True)
class FileLayout:
    """What a tool's files need beyond the usual names. Patterns match a whole `column_key`."""

    name: str
    marks: tuple[str, ...] = ()
    """Patterns that each fit a column of such a file."""
    unless: tuple[str, ...] = ()
    """Columns that it never has."""
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a role that no usual name fills."""
    bare_variables: bool = False
    """Its inputs are in no group."""
    truth: tuple[str, ...] = ()
    """More names that can only mean the right answer."""
    separator: str | None = None
    """A regular expression between the passages of one cell."""
    answer_parts: bool = False
    """A list of answers holds parts that are all required, each perhaps a list of spellings."""
    cited: str | None = None
    """The column that names the titles of the evidence. The other passages are distractors."""
    scored: bool = False
    """It holds a tool's scores, so `answer` is what was scored."""


PIPE = r"\|"
FROM_ASSERTIONS = "__assertions"
"""The column that is made of promptfoo's assertions."""
LAYOUTS = (
    FileLayout(
        "promptfoo's CSV",
        marks=(r"_expected\d*",),
        names={"question": ("prompt", "message"), "answer": (FROM_ASSERTIONS,)},
        bare_variables=True,
    ),
    FileLayout("promptfoo", marks=("_assertions",), names={"answer": (FROM_ASSERTIONS,)}),
    FileLayout(
        "RGB",
        marks=("query", "positive", "negative"),
        names={"passages": ("positive",), "distractors": ("negative",), "foil": ("fakeanswer",)},
        answer_parts=True,
    ),
    FileLayout("HotpotQA", marks=("supportingfacts", "context"), cited="supporting_facts"),
    FileLayout("Giskard", marks=("referencecontext",), separator=r"(?:^|\n\n)Document\s[^\s:]+:\s"),
    FileLayout("FinanceBench", marks=("financebenchid",), separator="_+FINANCEBENCH_DELIMITER_+"),
    FileLayout(
        "RAGAS's results",
        marks=("faithfulness|answer(relevancy|correctness)|context(precision|recall)",),
        unless=("input",),
        truth=("reference",),
        scored=True,
    ),
    FileLayout("RAGAS", marks=("userinput",), unless=("question",), truth=("reference",)),
    FileLayout("DeepEval", marks=("input",), unless=("question",), separator=PIPE),
    FileLayout("plain"),
)
"""A file has the first that fits."""
