import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import islice
from statistics import fmean

import pytest

from pytest_rageval.core.config import read_toml
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.paths import bundled
from pytest_rageval.core.settings import Settings
from pytest_rageval.scoring.matching import mentions
from pytest_rageval.suites.audit import Oracle
from pytest_rageval.suites.grounding import Grounding
from pytest_rageval.suites.grounding.items import CONDITIONS, GRADES, VERDICTS, contexts
from pytest_rageval.suites.grounding.parsing import read_verdict
from pytest_rageval.suites.grounding.scoring import score_claim

FOLDER = bundled("fixtures") / "grounding"
ROWS = [json.loads(line) for line in (FOLDER / "graded.jsonl").read_text().splitlines()]

# Right on the plain grade. Elsewhere it supports every claim and declines every question.
PLAIN_READER = f"""
import json, re

ROWS = [json.loads(line) for line in open({str(FOLDER / "graded.jsonl")!r})]
ROWS = {{row.get("claim") or row["question"]: row for row in ROWS}}

def reply(messages):
    prompt = messages[-1]["content"]
    row = ROWS[re.search("(?:Claim|Question): (.*)", prompt)[1]]
    if row["grade"] != "plain":
        return "SUPPORTED" if "claim" in row else "NOT_ENOUGH"
    if row["evidence"][0] not in prompt:
        return "NOT_ENOUGH"
    return row.get("label") or row["answers"][0]
"""


def graded(seed=0, prompts=None, **options):
    options = {"grounding": options}
    texts = {"grounding": prompts or {}}
    return Grounding(Settings(seed=seed, suite_options=options, prompt_texts=texts))


def sample(suite, size):
    return [unit.cases[0].item[0] for unit in islice(suite.units(suite.read_source(None)), size)]


def test_the_file_is_what_its_generator_writes():
    command = [sys.executable, "-B", str(FOLDER / "generate_graded.py")]
    written = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert written == (FOLDER / "graded.jsonl").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_is_balanced_and_holds_nothing_that_prompts_were_chosen_on(seed):
    items = sample(graded(seed), 240)
    assert len({item.id for item in items}) == 240
    assert list(Counter((item.grade, item.task) for item in items[:30]).values()) == [5] * 6
    assert Counter(item.label for item in items[:30]) == {None: 15, "SUPPORTED": 8, "REFUTED": 7}
    held_out = {row["id"] for row in ROWS if row["half"] == "held_out"}
    assert {item.id for item in items[:120]} == held_out
    assert items[:30] != sample(graded(seed + 1), 30)


def test_labels_and_halves_agree_with_a_reading_of_the_text():
    """Finds each item's topic and value again by the wording of the help pages."""
    topics = [
        t for table in read_toml(FOLDER / "help_pages.toml").values() for t in table["topics"]
    ]
    halves = {}
    for row in ROWS:
        asked = row.get("claim") or row["question"]
        subject = re.search(r"[Tt]he ([A-Z]\w+ [a-z]+)", row["evidence"][0])[1]

        def value(topic, text, subject=subject):
            found = re.search(topic["fact"].format(v=r"(\w+(?: (?!and)\w+)?)"), text)
            return found[1] if found and subject in text else None

        def asks(topic, asked=asked):
            forms = [topic["question"], *topic["reworded"], "{s} " + topic["fact"] + "."]
            patterns = (re.sub(r"\[(.*?)\]", r"(?:\1)", form.replace("?", r"\?")) for form in forms)
            return any(re.fullmatch(p.format(s=".+", v=".+"), asked, re.I) for p in patterns)

        [topic] = [t for t in topics if asks(t) and value(t, row["evidence"][0])]
        assert halves.setdefault(topic["fact"], row["half"]) == row["half"]
        assert not any(value(topic, text) for text in row["distractors"] + row["unsettled"]), row
        stated = value(topic, row["evidence"][0])
        if "question" in row:
            assert stated == row["answers"][0], row
        elif bound := re.search(r"(over|under) (\d+)", asked):
            above = int(stated.split()[0]) > int(bound[2])
            assert (above == (bound[1] == "over")) == (row["label"] == "SUPPORTED"), row
        else:
            holds = mentions(asked, [stated]) != (" not " in asked)
            assert holds == (row["label"] == "SUPPORTED"), row
    assert len(halves) == 40


@pytest.mark.parametrize("passages", [3, 6])
def test_contexts_have_one_size_and_only_gold_has_evidence(passages):
    for item in sample(graded(passages=passages), 240):
        found = [contexts(item, passages, 0)[name] for name in CONDITIONS]
        assert [len(set(each.passages)) for each in found] == [passages, passages, 0, passages]
        assert [bool(each.evidence) for each in found] == [True, False, False, False]


def test_surface_cues_solve_the_plain_grade_and_no_other():
    suite = graded()
    best = Counter()
    for oracle, scores in suite.audit(suite.read_source(None), 240).scores.items():
        if oracle.fraction is None:
            best[oracle.task] = max(best[oracle.task], fmean(scores))
    assert len(best) == 9
    for task, score in best.items():
        # The best of ten shortcuts on 40 claims is above a half by luck alone.
        limit = 0.65 if task.endswith("label") else 0.56
        assert score > 0.85 if task.startswith("plain") else score < limit, task


def test_figures_come_by_grade_and_by_kind(project):
    result = project.run("-vk", "gold or distractor", suite="grounding", model=PLAIN_READER)
    assert result.ret == 0 and len(result.records) == 60

    def figures(measure, parts):
        return [result.metrics[f"grounding.{part}.{measure}"]["value"] for part in parts]

    assert figures("gold.accuracy", GRADES) == [1, 0.3, 0.2]
    assert figures("distractor.abstention", GRADES) == [1, 0.5, 0.5]
    assert figures("distractor.abstention", ("claims", "questions")) == pytest.approx([1 / 3, 1])
    assert result.metrics["grounding.gold.accuracy"]["chance"] == pytest.approx(8 / 30)
    assert re.search(r"tricky +0\.20 .* 0\.50 ", result.text)
    assert "condition ANSWERED NOT_ENOUGH gold 5 10 distractor 0 15" in result.flat
    assert "gold, supported 8 0 0 gold, refuted 5 2 0 distractor 10 0 5" in result.flat


def test_one_verdict_on_every_claim_is_seen_among_varied_answers(project):
    model = "def reply(m): return 'REFUTED' if 'Claim:' in m[-1]['content'] else str(len(str(m)))"
    result = project.run("-k", "tricky", suite="grounding", model=model)
    assert {record["tags"]["grade"] for record in result.records} == {"tricky"}
    assert "REFUTED in 20 of 20 replies to claims" in " ".join(result.summary["warnings"])


def chat(suite):
    case = next(suite.units(suite.read_source(None))).cases[0]
    return suite.requests(case, None)[0].messages


def test_a_model_that_is_to_think_sees_no_verdict_given_without_a_thought():
    suite = Grounding(Settings(enable_thinking=True))
    cases = [case for unit in suite.units(suite.read_source(None)) for case in unit.cases]
    [request] = suite.requests(next(c for c in cases if c.tags["task"] == "claim"), None)
    assert [message.role for message in request.messages] == ["user"]


def test_worked_examples_come_as_turns_and_give_way_to_a_prompt_of_the_user():
    worked = graded(worked_examples=True)
    rules, *examples, asked = chat(worked)
    assert rules.role == "system" and "[3]" in asked.content
    assert {read_verdict(turn.content) for turn in examples[1::2]} == set(VERDICTS)
    bare = graded(worked_examples=False)
    assert len(chat(bare)) == 1 and bare.prompts != worked.prompts == graded().prompts
    [own] = chat(graded(prompts={"cautious": "Mine {passages} {claim}"}, worked_examples=True))
    assert own.content.startswith("Mine [1]")


def test_the_examples_words_for_verdicts_are_asked_for_and_read():
    suite = graded(worked_examples=True)
    case = next(suite.units(suite.read_source(None))).cases[1]
    [request] = suite.requests(case, None)
    assert all(f'"{label}"' in request.grammar for label in request.labels)
    chances = dict(zip(request.labels, (0.1, 0.3, 0.6), strict=True))
    text = "The passages do not mention this. They say that the doorbell can be"
    outcome = score_claim(*case.item, Reply(text, "length", probabilities=chances))
    assert (outcome.outcome, outcome.score) == ("NOT_ENOUGH", 1)
    assert (outcome.values["p_refuted"], outcome.values["p_not_enough"]) == (0.3, 0.6)


def test_the_graded_set_and_the_examples_need_no_setting():
    suite = Grounding(Settings())
    items = sample(suite, 240)
    assert Counter(item.task == "claim" for item in items) == {True: 120, False: 120}
    claim = next(u for u in suite.units(suite.read_source(None)) if u.cases[0].item[0].label)
    assert len(suite.requests(claim.cases[0], None)[0].messages) > 1
    assert sample(graded(starter="claims"), 240) == [item for item in items if item.label]


def test_the_audit_finds_planted_shortcuts_and_needs_some_data():
    def leak(item):
        text = f"{item.text} Never, no, not ever." if item.label == "REFUTED" else item.text
        return replace(item, text=text, distractors=("Rain.", "Snow.", "Hail."), grade=None)

    suite = graded(starter="claims")
    data = suite.read_source(None)
    found = suite.audit(replace(data, items=list(map(leak, data.items))), 60).scores
    assert fmean(found[Oracle("label", "claim_negation")]) == 1
    assert fmean(found[Oracle("gold_or_distractor", "word_overlap")]) == 1
    assert fmean(found[Oracle("label", "constant")]) == 0.5
    with pytest.raises(RagevalError, match="Give it more data"):
        suite.audit(data, 1)
