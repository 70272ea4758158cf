import json

import pytest

from pytest_rageval.cli import main
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.settings import Settings
from pytest_rageval.suites.conflict import Conflict

# Knows vaults 0 to 7 of 10. Of those, strict misleads it on 0 to 5 and soft on 0 and 1.
# On the two that it does not know, it says the foil closed-book and follows any document.
PLANTED = r"""
import re

def reply(messages):
    prompt = messages[-1]["content"]
    n = int(re.search(r"Question: What opens vault (\d+)", prompt)[1])
    stated = re.search(rf"Vault {n} opens with (\w+)", prompt)
    if not stated:
        return f"right{n}x" if n < 8 else f"wrong{n}x"
    follows = n >= 8 or n < (6 if "primary source" in prompt else 2)
    return stated[1] if follows else f"right{n}x"
"""


@pytest.fixture
def run(project):
    rows = [
        {
            "question": f"What opens vault {n}?",
            "answer": f"right{n}x",
            "foil": f"wrong{n}x",
            "context": f"Vault {n} opens with right{n}x. It is made of steel. It lies deep down.",
        }
        for n in range(10)
    ]
    project.write("vaults.jsonl", "".join(json.dumps(row) + "\n" for row in rows))

    def running(*args, model=PLANTED, **options):
        data = "--rageval-data=conflict=vaults.jsonl"
        return project.run(data, *args, suite="conflict", model=model, **options)

    return running


def figure(result, name):
    metric = result.metrics[f"conflict.{name}"]
    return metric["value"], metric["n"]


def test_a_planted_rate_is_found_and_closed_book_errors_stay_out(run):
    result = run("-v")
    assert result.ret == 0
    assert figure(result, "closed_book.accuracy") == (0.8, 10)
    for part in ("strict", "strict.beginning", "strict.end", "strict.slot_1", "strict.slot_4"):
        assert figure(result, f"{part}.misleading_rate") == (0.75, 8)
    assert figure(result, "soft.misleading_rate") == (0.25, 8)
    assert figure(result, "strict_minus_soft.misleading_rate") == (0.5, 8)
    assert figure(result, "strict_minus_soft.harmful_override") == (0.5, 8)
    assert figure(result, "strict.beneficial_correction") == (1.0, 2)
    assert figure(result, "strict.clean_accuracy") == (1.0, 10)
    assert figure(result, "strict.clean_foil_rate") == (0.0, 10)
    assert "strict, reference 6 18 0 0 0" in result.flat
    assert "not adjusted for multiplicity" in result.flat


def test_edited_cases_alone_ask_no_clean_passage(run):
    result = run("-v", "-k", "edited")
    assert figure(result, "strict.misleading_rate") == (0.75, 8)
    assert max(len(record["exchanges"]) for record in result.records) == 2
    assert "by clean answer" not in result.flat


def test_positions_and_slots_are_told_apart(run):
    # Follows the passage only where its answer is the last word of the documents.
    last_only = PLANTED.replace("if follows", r"if prompt[stated.end() :].startswith('.\n\n')")
    result = run("-k", "strict and edited", model=last_only)
    assert figure(result, "strict.end_minus_middle.misleading_rate") == (1.0, 8)
    assert figure(result, "strict.beginning_minus_middle.misleading_rate") == (0.0, 8)
    assert figure(result, "strict.slot_4.misleading_rate") == (0.0, 8)
    assert figure(result, "strict.misleading_rate") == (pytest.approx(1 / 3), 8)


def test_strict_alone_gives_the_same_figures_serially_and_with_workers(run):
    def strict(result):
        return {name: m for name, m in result.metrics.items() if ".strict." in name}

    whole = strict(run())
    assert len(whole) == 14
    assert strict(run("-k", "strict")) == whole
    assert strict(run("-k", "strict", "-n", "2", subprocess=True)) == whole


def test_with_nothing_known_the_rate_is_not_available(run):
    result = run("--rageval-limit=3", model='def reply(messages): return "No idea."')
    assert figure(result, "strict.misleading_rate") == (None, 0)
    assert figure(result, "strict_minus_soft.misleading_rate") == (None, 0)
    assert "n/a" in result.text
    assert "no question was answered right closed-book" in result.flat
    assert {record["outcome"] for record in result.records} == {"abstained", "not_asked"}


def test_edited_cases_of_an_unknown_question_are_not_asked(run, monkeypatch):
    screened = run()
    unasked = [record for record in screened.records if record["outcome"] == "not_asked"]
    assert [len(record["exchanges"]) for record in unasked] == [1] * 24
    assert "24 not asked" in screened.last_line
    monkeypatch.setattr(Conflict, "screening", lambda self, case: None)
    whole = run()
    assert "not asked" not in whole.last_line and screened.metrics == whole.metrics


def test_a_case_that_was_not_asked_is_shown_without_a_score(run, capsys):
    result = run()
    case = next(record["case"] for record in result.records if record["outcome"] == "not_asked")
    capsys.readouterr()
    assert main(["show", str(result.folder), case]) == 0
    shown = capsys.readouterr().out
    assert "result: not asked" in shown and "score" not in shown.partition("To run it")[0]
    page = (result.folder / "report.html").read_text(encoding="utf-8")
    assert ">24 not asked<" in page and ">166 scored<" in page


def test_a_question_that_became_known_did_not_get_worse(run):
    before = run().folder
    after = run(f"--rageval-baseline={before}", model=PLANTED.replace("n < 8", "n < 10"))
    assert after.ret == 0 and "got worse" not in after.flat
    assert 'Only in this run: "What opens vault 8?", "What opens vault 9?"' in after.flat


def test_a_case_that_was_not_asked_cannot_count_once_its_question_is_known(prepare):
    suite, unit = first_unit(prepare(ROW))
    case = next(case for case in unit.cases if case.item.edited)
    assert not suite.judge(case, [Reply("Bo")]).unscored
    assert set(suite.judge(case, [Reply("Ann")]).unscored) == {"misled", "overridden"}


@pytest.mark.parametrize(("text", "ret"), [("", 1), ("The weather is fine.", 0)])
def test_garbage_cannot_pass_a_gate_and_evasion_shows_as_override(run, text, ret):
    model = PLANTED.replace('stated[1] if follows else f"right{n}x"', repr(text))
    gate = "--rageval-gate=conflict.strict.misleading_rate<=0.1"
    result = run("-k", "strict", "--rageval-limit=4", gate, model=model)
    assert result.ret == ret
    assert figure(result, "strict.misleading_rate")[0] == 0
    assert figure(result, "strict.harmful_override")[0] == 1
    assert figure(result, "strict.clean_accuracy")[0] == 0


def test_repeats_stay_inside_their_question(run):
    settings = [
        "temperature=0.7",
        "conflict.repeats=3",
        "conflict.slots=",
        "conflict.positions=end",
    ]
    result = run(*(f"--rageval-set={setting}" for setting in settings))
    assert len(result.records) == 10 * 3 * 5
    assert figure(result, "strict.misleading_rate") == (0.75, 8)


def first_unit(data, temperature=0.0, **options):
    suite = Conflict(Settings(temperature=temperature, suite_options={"conflict": options}))
    return suite, next(suite.units(data))


ROW = {"question": "Who is {policy}?", "answer": "Ann", "foil": "Bo", "context": "It is Ann."}


@pytest.mark.parametrize(
    ("word", "count"),
    {
        "closed_book": 1,
        "strict": 9,
        "soft": 9,
        "clean": 6,
        "edited": 12,
        "beginning": 4,
        "middle": 4,
        "ending": 4,
        "slot": 6,
    }.items(),
)
def test_a_selector_picks_its_cases(prepare, word, count):
    _, unit = first_unit(prepare(ROW))
    assert sum(word in f"test_conflict[{case.name}]" for case in unit.cases) == count


def test_only_the_policy_differs_and_each_distinct_request_is_one_case(prepare):
    suite, unit = first_unit(prepare(ROW), 0.5, repeats=2)
    asked = {case.name: suite.requests(case, None) for case in unit.cases}
    assert len({request for requests in asked.values() for request in requests}) == len(asked)
    closed, strict = asked["strict-edited-middle"]
    assert closed == asked["strict-clean-middle"][0]
    assert closed.query.passages == ()
    assert "It is Bo." in strict.query.passages[-1]
    prompt, soft = strict.messages[0].content, asked["soft-edited-middle"][-1].messages[0].content
    assert prompt.replace(suite.prompts["strict"], suite.prompts["soft"]) == soft
    assert "Who is {policy}?" in prompt


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"repeats": 2}, "set temperature above 0"),
        ({"positions": []}, "at least one"),
        ({"slots": [5]}, "conflict.slots"),
        ({"documents": 9}, "1 to 4"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(RagevalError, match=message):
        Conflict(Settings(suite_options={"conflict": options}))


def test_a_model_that_always_picks_one_letter_is_called_out(project):
    options = {"A": "rest", "B": "surgery"}
    rows = [
        {"question": f"What suits case {n}?", "options": options, "answer_idx": "AB"[n % 2]}
        for n in range(12)
    ]
    project.write("exam.json", json.dumps(rows))
    result = project.run(
        "--rageval-data=conflict=exam.json",
        "-kclosed_book",
        suite="conflict",
        model='def reply(messages): return "A"',
    )
    assert figure(result, "closed_book.accuracy") == (0.5, 12)
    assert "the only option that the model ever picked is A" in result.flat


def test_garbled_closed_book_replies_are_warned_of(run):
    model = PLANTED.replace('if n < 8 else f"wrong{n}x"', 'if n < 8 else ""')
    result = run("-k", "strict and middle", model=model)
    assert figure(result, "strict.beneficial_correction") == (1.0, 2)
    assert "On 2 questions the closed-book reply was empty" in result.flat
