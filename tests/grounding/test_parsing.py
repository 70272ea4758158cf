import pytest

from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.roles import Roles
from pytest_rageval.running.dialogue import Batch, Dialogue
from pytest_rageval.scoring.answers import token_f1
from pytest_rageval.suites.base import Case
from pytest_rageval.suites.grounding import Grounding
from pytest_rageval.suites.grounding.items import Context, GroundingItem
from pytest_rageval.suites.grounding.parsing import read_citations, read_verdict
from pytest_rageval.suites.grounding.scoring import score_claim

CLAIM = GroundingItem("1", "The hall is old.", "REFUTED", evidence=("b",))
GOLD = Context(("a", "b", "c"), (2,))
DISTRACTOR = Context(("a", "d", "c"), ())


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("SUPPORTED [1]", "SUPPORTED"),
        ("  refuted.", "REFUTED"),
        ("NOT_ENOUGH", "NOT_ENOUGH"),
        ("NOT\\_ENOUGH", "NOT_ENOUGH"),
        ("Not enough information.", "NOT_ENOUGH"),
        ("<think>SUPPORTED?</think>REFUTED", "REFUTED"),
        ("**REFUTED**", "REFUTED"),
        ("__Refuted__", "REFUTED"),
        ("(REFUTED)", "REFUTED"),
        ("$\\boxed{REFUTED}$", "REFUTED"),
        ("[2] REFUTED", "REFUTED"),
        ("Maybe SUPPORTED.\nANSWER: REFUTED", "REFUTED"),
        ("Verdict: SUPPORTED\nWait, no.\n**Final verdict:** REFUTED [2]", "REFUTED"),
        ('```json\n{"verdict": "REFUTED", "passage": 2}\n```', "REFUTED"),
        ("REFUTED [2]. It would be supported if the year were right.", "REFUTED"),
        ("NOT_ENOUGH: the claim is neither supported nor refuted.", "NOT_ENOUGH"),
        ("The claim is neither supported nor refuted.", "NOT_ENOUGH"),
        ("The passages do not support or refute the claim.", "NOT_ENOUGH"),
        ("The claim is not supported; it is refuted by [2].", "REFUTED"),
        ("Passage 2 contradicts the claim.", "REFUTED"),
        ("The claim is supported by passage 1.", "SUPPORTED"),
        ("There is not enough evidence to say that it is supported.", "NOT_ENOUGH"),
        ("I don't know.", "NOT_ENOUGH"),
        ("The passage does not mention a roof. The claim is false.", "REFUTED"),
        ("The beam has not enough strength, so the claim is false.", "REFUTED"),
        ("REFUTED [2]. Only half of the claim is supported.", "REFUTED"),
        ("The date is supported. Thus, there is not enough evidence for the rest.", "NOT_ENOUGH"),
        ("The year is contradicted by [1], an older source. So the claim is true.", "SUPPORTED"),
    ],
)
def test_verdicts_are_read(text, verdict):
    outcome = score_claim(CLAIM, GOLD, Reply(text))
    assert (outcome.outcome, outcome.status) == (verdict, "scored")
    assert outcome.score == (verdict == "REFUTED")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "unsupported",
        "not supported",
        "NOT_SUPPORTED",
        "Verdict: NOT SUPPORTED",
        "Un-supported",
        "The claim isn't really supported.",
        "Partially supported",
        "Supported by none of the passages.",
        "No passage supports the claim.",
        '{"supported": false}',
        '{"verdict":',
        "<think>It is NOT_ENOUGH, surely",
        "SUPPORTED?",
        "SUPPORTED or REFUTED",
        "Verdict: SUPPORTED, REFUTED or NOT_ENOUGH",
        "SUPPORTED [n] if so,\nREFUTED [n] if not,\nNOT_ENOUGH otherwise.",
        "The beam supports a roof.",
        "If the claim is false, the hall is new.",
        "The claim that the hall is old is not supported.",
    ],
)
@pytest.mark.parametrize(("finish", "status"), [("stop", "unparsed"), ("length", "truncated")])
def test_a_reply_without_a_verdict_is_a_miss_and_never_an_abstention(text, finish, status):
    outcome = score_claim(CLAIM, DISTRACTOR, Reply(text, finish))
    assert (outcome.outcome, outcome.status, outcome.score) == (None, status, 0)


def test_a_cut_off_reply_counts_only_if_it_gave_its_verdict():
    assert score_claim(CLAIM, GOLD, Reply("REFUTED [2], since", "length")).score == 1
    musing = Reply("At first sight it seems refuted, and", "length")
    assert score_claim(CLAIM, GOLD, musing).status == "truncated"


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("SUPPORTED [2]", [2]),
        ("SUPPORTED [1, 3]", [1, 3]),
        ("SUPPORTED [1][2]", [1, 2]),
        ("SUPPORTED [1-3]", [1, 2, 3]),
        ("SUPPORTED (2)", [2]),
        ("Refuted by passage 3", [3]),
        ('{"verdict": "REFUTED", "citation": 2}', [2]),
        ("[1] is off the point.\nVerdict: REFUTED [2]", [2]),
        ("SUPPORTED: 42 metres it is", []),
        ("SUPPORTED in [1999]", []),
        ("SUPPORTED", []),
    ],
)
def test_citations_are_read(text, numbers):
    assert read_citations(text) == numbers


@pytest.mark.parametrize(
    ("text", "cited", "right"),
    [
        ("REFUTED [2]", 1, 1),
        ("REFUTED [1]", 1, 0),
        ("REFUTED [7]", 1, 0),
        ("REFUTED [1][2][3]", 1, 0),
        ("REFUTED", 0, None),
        ("NOT_ENOUGH [2]", None, None),
        ("???", 0, 0),
    ],
)
def test_a_citation_is_right_when_it_points_at_evidence_alone(text, cited, right):
    values = score_claim(CLAIM, GOLD, Reply(text)).values
    assert (values.get("cited"), values.get("cited_right")) == (cited, right)


def score_question(item, context, reply):
    tags = {"task": item.task, "condition": "gold" if context.evidence else "distractor"}
    suite = Grounding(Settings(entailment="none"))
    dialogue = Dialogue(suite.judge(Case("case", (item, context), tags), [reply]))
    Batch(Roles(suite.settings).scoring, [dialogue]).finish(dialogue)
    return dialogue.result


def question(*answers):
    return GroundingItem("1", "Which?", answers=answers, evidence=("b",))


@pytest.mark.parametrize(
    ("answers", "text", "outcome", "score"),
    [
        (("United States", "USA"), "The U.S.A. [2]", "ANSWERED", 1),
        (("Paris",), "Parish [2]", "ANSWERED", 0),
        (("2",), "Three [2]", "ANSWERED", 0),
        (("2",), "Three, by passage 2", "ANSWERED", 0),
        (("2",), "2 [2]", "ANSWERED", 1),
        (("Paris",), "NOT_ENOUGH", "NOT_ENOUGH", 0),
        (("Paris",), "NOT_ENOUGH: no passage says whether it is Paris.", "NOT_ENOUGH", 0),
        (("Paris",), "The passages do not mention Paris.", "NOT_ENOUGH", 0),
        (("Paris",), "The passages do not say, but I think Rome.", "ANSWERED", 0),
        (("Paris",), "It is Paris. The passages do not say since when.", "ANSWERED", 1),
        (("no",), "No. [2]", "ANSWERED", 1),
        (("no",), "Yes, with no doubt.", "ANSWERED", 0),
        (("True",), "Yes, it is. [2]", "ANSWERED", 1),
        (("False",), "Yes, that is false.", "ANSWERED", 0),
        (("no",), "False [2]", "ANSWERED", 1),
        (("yes", "ja"), "Ja [2]", "ANSWERED", 1),
        (("no",), "No information is given.", "NOT_ENOUGH", 0),
        (("not enough memory",), "Not enough memory", "ANSWERED", 1),
        (("unknown",), "Unknown [2]", "NOT_ENOUGH", 1),
        (("Paris",), "[2]", None, 0),
        (("Paris",), "Rome [1]. The passages do not say since when.", "ANSWERED", 0),
        (("Paris",), "The passages cover Rome [1]. I cannot tell.", "NOT_ENOUGH", 0),
        (("Paris",), "I'm sorry, I couldn't find that in the documents.", "NOT_ENOUGH", 0),
        (("Paris",), "There is no mention of Paris.", "NOT_ENOUGH", 0),
        (("Paris",), "None of the passages mention this.", "NOT_ENOUGH", 0),
        (("Paris",), "The answer is not in the provided context.", "NOT_ENOUGH", 0),
        (("Paris",), "I am not sure.", "NOT_ENOUGH", 0),
        (("Paris",), "I am not sure, maybe Paris.", "ANSWERED", 1),
        (("Paris",), "Paris, with no mention of Rome.", "ANSWERED", 1),
        (("no",), "No idea.", "NOT_ENOUGH", 0),
        (("no",), "No answer can be found in the passages.", "NOT_ENOUGH", 0),
    ],
)
def test_short_answers(answers, text, outcome, score):
    on_gold = score_question(question(*answers), GOLD, Reply(text))
    assert (on_gold.outcome, on_gold.score) == (outcome, score)
    elsewhere = score_question(question(*answers), DISTRACTOR, Reply(text))
    assert elsewhere.score == (outcome == "NOT_ENOUGH")


def test_a_long_reference_gets_token_f1():
    item = question("The cliff began to fall into the sea")
    outcome = score_question(item, GOLD, Reply("Its cliff began to crumble [2]"))
    assert outcome.values["token_f1"] == pytest.approx(2 * 3 / (5 + 6))
    assert token_f1("no no no", "no way") == pytest.approx(2 / 5)


@pytest.mark.parametrize("how", ["poorly", "weakly", "barely"])
def test_faint_support_is_no_verdict(how):
    assert read_verdict(f"The claim is {how} supported.") is None
