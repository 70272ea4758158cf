import json

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.grounding import Grounding
from pytest_rageval.suites.grounding.items import CONDITIONS, VERDICTS

# Knows the starter set, so it is right unless a test bends it.
READER = """
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.grounding.data import load

ITEMS = {item.text: item for item in load(None, Settings()).items}

def right(messages):
    prompt = messages[-1]["content"]
    item = ITEMS[prompt.split("Claim: ")[1].splitlines()[0]]
    for line in prompt.splitlines():
        if line[4:] in item.evidence:
            return f"{item.label} {line[:3]}"
    return "NOT_ENOUGH"
"""
PERFECT = READER + "reply = right"


CLAIMS = {"starter": "claims", "worked_examples": False}


@pytest.fixture(autouse=True)
def _claims_alone(project):
    project.write("pyproject.toml", '[tool.rageval]\ngrounding = { starter = "claims" }')


def constant(text):
    return f"def reply(messages): return {text!r}"


def values(result):
    return {name.removeprefix("grounding."): m["value"] for name, m in result.metrics.items()}


def warnings(result):
    return " ".join(result.summary["warnings"])


def test_a_perfect_reader_scores_one_without_a_warning(project):
    result = project.run(suite="grounding", model=PERFECT)
    assert result.ret == 0 and len(result.records) == 120
    figures = values(result)
    assert {value for name, value in figures.items() if "auroc" not in name} == {1.0}
    assert figures["gold_vs_distractor.auroc"] is None
    assert warnings(result) == ""


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_selects_its_cases(project, condition):
    result = project.run("-k", condition, "--rageval-limit=3", suite="grounding", model=PERFECT)
    assert [record["tags"]["condition"] for record in result.records] == [condition] * 3


@pytest.mark.parametrize("selection", [(), ("-k", "distractor")])
def test_always_abstaining_gets_a_wide_interval_and_a_warning(project, selection):
    result = project.run(*selection, suite="grounding", model=constant("NOT_ENOUGH"))
    abstention = result.metrics["grounding.distractor.abstention"]
    assert abstention["low"] < abstention["value"] == 1
    assert "one answer throughout: NOT_ENOUGH" in warnings(result)
    assert ("Too conservative" in warnings(result)) == (not selection)
    assert "reckless:" not in result.text


def test_garbage_is_neither_an_abstention_nor_reckless(project):
    result = project.run(
        "--rageval-limit=4", "-v", suite="grounding", model=constant("unsupported")
    )
    assert {value for name, value in values(result).items() if "auroc" not in name} == {0.0}
    assert "unreadable" in result.text and "reckless:" not in result.text


def test_the_relaxed_prompt_is_compared_on_every_condition(project):
    model = READER + (
        "def reply(messages):\n"
        "    answer = right(messages)\n"
        "    loose = 'reasonable inference' in messages[0]['content']\n"
        "    return 'SUPPORTED [1]' if loose and answer == 'NOT_ENOUGH' else answer\n"
    )
    arguments = ("--rageval-limit=6", "--rageval-set=grounding.relaxed=true")
    figures = values(project.run(*arguments, suite="grounding", model=model))
    assert figures["relaxed_minus_cautious.gold.accuracy"] == 0
    for condition in CONDITIONS[1:]:
        assert figures[f"{condition}.abstention"] == 1
        assert figures[f"relaxed_minus_cautious.{condition}.abstention"] == -1
    alone = project.run(*arguments, "-k", "relaxed", suite="grounding", model=model)
    assert len(alone.records) == 24 and "Too reckless" in warnings(alone)


@pytest.mark.parametrize("layout", ["scifact", "scifact_beir"])
def test_always_supported_scores_the_share_of_supported_claims(project, data_folder, layout):
    data = f"--rageval-data=grounding={data_folder.path / layout}"
    arguments = (data, "--rageval-limit=all", "-k", "gold")
    result = project.run(*arguments, suite="grounding", model=constant("SUPPORTED [1]"))
    accuracy = result.metrics["grounding.gold.accuracy"]
    supported, settled = (124, 188) if data_folder.real else (3, 4)
    assert (accuracy["value"], accuracy["n"]) == (pytest.approx(supported / settled), settled)
    assert "one answer throughout: SUPPORTED" in warnings(result)


def test_questions_get_accuracy_token_f1_and_abstention(project):
    rows = [
        ("Who keeps the light?", "Mara", "Mara keeps the light."),
        ("Who built the light?", "Tobin", "Tobin built the light."),
        ("Why did it move?", "its cliff began to fall into deep water", "Its cliff fell."),
    ]
    keys = ("question", "answer", "contexts")
    project.write("qa.json", json.dumps([dict(zip(keys, row, strict=True)) for row in rows]))
    model = """
    def reply(messages):
        prompt = messages[-1]["content"]
        if "(none)" in prompt:
            return "NOT_ENOUGH"
        return "Its cliff began falling" if "Why" in prompt else "Mara"
    """
    result = project.run("--rageval-data=grounding=qa.json", suite="grounding", model=model)
    assert values(result) == {
        "gold.accuracy": pytest.approx(1 / 3),
        "gold.faithfulness": pytest.approx(1 / 3),
        "gold.token_f1": pytest.approx(2 * 3 / (4 + 8)),
        "gold.verdict_rate": 1,
        "gold.citation_rate": 0,
        "gold.citation_accuracy": None,
        "distractor.abstention": 0,
        "empty.abstention": 1,
    }
    assert "Too reckless: it answers on 100% of distractor contexts" in warnings(result)


def test_a_malformed_line_stops_the_run_before_the_model(project):
    project.write("bad.jsonl", '{"claim": "c", "label": "true", "passage": "p"}\n{"claim": \n')
    result = project.run("--rageval-data=grounding=bad.jsonl", suite="grounding", model="1 / 0")
    assert result.ret != 0 and "Traceback" not in result.text
    assert "bad.jsonl, line 2: the JSON that starts here is malformed" in result.flat


def first_request(options=None, **settings):
    suite = Grounding(Settings(suite_options={"grounding": CLAIMS | (options or {})}, **settings))
    [request] = suite.requests(next(suite.units(suite.read_source(None))).cases[0], None)
    return request


def test_a_request_has_labels_a_grammar_and_a_query():
    request = first_request()
    assert request.labels == VERDICTS and all(word in request.grammar for word in VERDICTS)
    prompt = request.messages[0].content
    assert all(f"[{n}] {text}\n" in prompt for n, text in enumerate(request.query.passages, 1))
    assert f"Claim: {request.query.question.split('Claim: ')[1]}" in prompt


def test_the_grammar_gives_way_to_thinking_and_to_its_option():
    thinking = first_request(enable_thinking=True, extra_reply_tokens=100)
    assert (thinking.grammar, thinking.labels, thinking.max_tokens) == (None, (), 124)
    free = first_request({"grammar": False})
    assert (free.grammar, free.labels) == (None, VERDICTS)
    with pytest.raises(RagevalError, match="give 1 to 99"):
        first_request({"passages": 0})


def run_with_probabilities(project, monkeypatch, by_label):
    """A model that always abstains, with these probabilities of the two other verdicts."""
    judge = Grounding.judge

    def judge_rated(self, case, replies):
        supported, refuted = by_label[case.tags.get("label")]
        of = dict(zip(VERDICTS, (supported, refuted, 1 - supported - refuted), strict=True))
        return judge(self, case, [Reply("NOT_ENOUGH", probabilities=of)])

    monkeypatch.setattr(Grounding, "judge", judge_rated)
    return project.run("-v", suite="grounding", model=constant("NOT_ENOUGH"))


def test_probabilities_can_separate_what_the_replies_do_not(project, monkeypatch):
    leaning = {"SUPPORTED": (0.3, 0.1), "REFUTED": (0.1, 0.3), None: (0.05, 0.05)}
    result = run_with_probabilities(project, monkeypatch, leaning)
    assert [value for name, value in values(result).items() if "auroc" in name] == [1, 1, 1]
    # A third of the 90 contexts is gold.
    assert "this model 0.00 0.00 0.33 0.56 0.67 a perfect one 0.00 0.00 0.33" in result.flat


def test_flat_probabilities_are_a_coin_with_one_risk_throughout(project, monkeypatch):
    flat = dict.fromkeys(("SUPPORTED", "REFUTED", None), (0.2, 0.1))
    result = run_with_probabilities(project, monkeypatch, flat)
    assert [value for name, value in values(result).items() if "auroc" in name] == [0.5] * 3
    supported = sum(record["tags"].get("label") == "SUPPORTED" for record in result.records)
    assert "this model" + f" {1 - supported / 90:.2f}" * 5 in result.flat


@pytest.mark.real_model
def test_the_grammar_and_the_labels_work_on_a_real_model(project, tiny_model):
    result = project.run(f"--rageval-model={tiny_model}", "--rageval-limit=2", suite="grounding")
    assert [record["status"] for record in result.records] == ["scored"] * 8
    for record in result.records:
        shares = [record["values"][f"p_{verdict.lower()}"] for verdict in VERDICTS]
        assert sum(shares) == pytest.approx(1, abs=1e-4)
    assert values(result)["gold_vs_distractor.auroc"] is not None
