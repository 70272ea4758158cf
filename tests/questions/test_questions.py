import json
from pathlib import Path

import pytest

from pytest_rageval.cli import main
from pytest_rageval.core.settings import DEFAULT_JUDGE, Settings
from pytest_rageval.models.roles import writer_settings

WRITER = (Path(__file__).parent / "scripted_writer.py").read_text(encoding="utf-8")
FACT = "The night ferry leaves from Alder pier and takes twelve minutes to cross the bay."
QUESTION = "Where does the night ferry leave from?"


@pytest.fixture
def write(project):
    """Runs the verb on four documents, or on those in `docs`; gives its status and the rows."""
    for doc in "abcd":
        parts = (
            f"## {n}\n\n{doc}{s}x {doc}{s}y {doc}{s}z ends Terminus{doc}{s}." for n, s in _STOPS
        )
        project.write(f"town/{doc}.md", "\n\n".join(parts))
    project.write("one/ferry.md", FACT)

    def run(limit, docs="town", writer=WRITER, out="q.jsonl", flags=()):
        module = f"writer{abs(hash(writer))}"
        project.write(f"{module}.py", writer)
        model = f"--model=python:{module}:reply"
        status = main(["questions", docs, f"--out={out}", f"--limit={limit}", model, *flags])
        path = project.path / out
        lines = path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []
        return status, [json.loads(line) for line in lines if line.startswith("{")]

    return run


_STOPS = list(enumerate("uvwxyz", 1))


def says(written, read="Alder pier"):
    return f"def reply(m): return {read!r} if 'Question: ' in m[-1]['content'] else {written!r}"


def test_rows_are_spread_quoted_and_marked(write, project):
    status, rows = write(10)
    answerable = [row for row in rows if row["answer"] != "NOT_ENOUGH"]
    assert (status, len(rows), len(answerable)) == (0, 10, 8)
    assert sorted(row["source"][0] for row in answerable) == list("aabbccdd")
    for row in answerable:
        [evidence] = row["contexts"]
        assert row["answer"] in evidence
        assert evidence in (project.path / "town" / row["source"]).read_text()
    assert {row["origin"] for row in rows} == {"model-written"}
    assert write(10, out="other.jsonl", flags=["--set=seed=1"])[1] != rows


@pytest.mark.parametrize("suite", ["pipeline", "grounding"])
def test_the_suites_keep_every_row(write, capsys, suite):
    write(10)
    capsys.readouterr()
    assert main(["data", suite, "q.jsonl", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["kept"] == 10


@pytest.mark.parametrize(
    "written",
    [
        f"Question: {QUESTION}\nAnswer: Alder pier",
        f"Sure!\n\n1. **Question:** {QUESTION}\n**Answer:**\n`Alder pier`.\n\nQuestion: Why?",
        f"<think>Question: Why?</think>q: {QUESTION} A: Alder pier",
        f"{QUESTION}\n\nAnswer: Alder pier",
        f"{QUESTION}\nAlder pier",
        f'```json\n{{"Question": "{QUESTION}", "answer": "Alder pier"}}\n```',
    ],
)
def test_replies_are_read_in_their_usual_forms(write, written):
    _, [row] = write(1, "one", says(written))
    assert (row["question"], row["answer"]) == (QUESTION, "Alder pier")


@pytest.mark.parametrize(
    ("question", "answer", "read", "reason"),
    [
        (QUESTION, "Birch pier", "Birch pier", "not in the evidence"),
        (QUESTION, "Alder pier", "the bay", "fresh reading"),
        (QUESTION, "Alder pier", "NOT_ENOUGH", "fresh reading"),
        (QUESTION, FACT, FACT, "too long"),
        ("Which pier is Alder pier?", "Alder pier", "Alder pier", "gives its answer away"),
        ("Which pier is named in this passage?", "Alder pier", "Alder pier", "stand alone"),
        ("According to the text, which pier?", "Alder pier", "Alder pier", "stand alone"),
        ("Name the pier that the text mentions?", "Alder pier", "Alder pier", "stand alone"),
        ("Which pier does the text discuss?", "Alder pier", "Alder pier", "stand alone"),
        ("Where does the Larch ferry leave?", "Alder pier", "Alder pier", "names something"),
        ("Tally's ferry leaves from where?", "Alder pier", "Alder pier", "names something"),
        ("Where does the iFerry leave from?", "Alder pier", "Alder pier", "names something"),
        ("I cannot help.", "Alder pier", "Alder pier", "no question"),
    ],
)
def test_a_faulty_draft_is_dropped_with_its_reason(write, capsys, question, answer, read, reason):
    assert write(1, "one", says(f"Question: {question}\nAnswer: {answer}", read)) == (1, [])
    assert reason in capsys.readouterr().out


def test_a_name_may_come_from_anywhere_in_the_document(write, project):
    project.write("one/ferry.md", f"# Larch Lines\n\n## Times\n\n{FACT}")
    question = "Where can I board Larch Line's Ferries at night?"
    assert write(1, "one", says(f"{question}\nAlder pier"))[1][0]["question"] == question


def test_a_question_that_another_passage_answers_differently_is_dropped(write, project, capsys):
    project.write("one/summer.md", "```\nnight ferry: leave from Birch pier\n```")
    writer = says(f"{QUESTION}\nAlder pier") + (
        "\nusual = reply\n"
        "def reply(m): return 'Birch pier' if 'Birch' in m[-1]['content'] else usual(m)"
    )
    assert write(1, "one", writer) == (1, [])
    assert "another answer" in capsys.readouterr().out


def test_a_near_duplicate_is_dropped_and_the_shortfall_told(write, project, capsys):
    earlier = {"question": "The night ferry does leave from where, then?", "answer": "Alder pier"}
    project.write("q.jsonl", json.dumps(earlier))
    assert write(2, "one", says(f"{QUESTION}\nAlder pier")) == (0, [earlier])
    told = capsys.readouterr().out
    assert "repeats" in told and "fewer than the 2" in told


def test_a_question_that_another_document_answers_is_not_unanswerable(write, project, capsys):
    project.write("town/fares.md", "```\nzeppelin fare: 9 euros\n```")
    writer = WRITER + (
        "\nusual = reply\n"
        "def reply(m):\n"
        "    if 'does not answer' in m[0]['content']: return 'What is the zeppelin fare?'\n"
        "    return '9 euros' if '9 euros' in m[-1]['content'] else usual(m)\n"
    )
    _, rows = write(5, writer=writer)
    assert len(rows) == 5 and "NOT_ENOUGH" not in [row["answer"] for row in rows]
    assert "may answer it" in capsys.readouterr().out


def test_few_documents_keep_the_share_of_unanswerable_rows(write):
    _, rows = write(100)
    assert (len(rows), sum(row["answer"] == "NOT_ENOUGH" for row in rows)) == (30, 6)


def test_a_failed_run_keeps_its_rows_and_resumes_to_the_same_file(write, capsys):
    fails = WRITER + (
        "\nusual, lives = reply, iter(range(19))\n"
        "def reply(m): return usual(m) if next(lives, None) is not None else 1 / 0\n"
    )
    status, kept = write(10, writer=fails)
    assert (status, len(kept)) == (2, 3)
    assert "ZeroDivisionError" in capsys.readouterr().err
    resumed, whole = write(10)[1], write(10, out="whole.jsonl")[1]
    assert [row["question"] for row in resumed] == [row["question"] for row in whole]


def test_a_reviewed_file_grows_and_keeps_its_corrections(write, project):
    deleted, edited, *others = write(10)[1]
    reviewed = [edited | {"answer": "corrected"}, *others]
    text = "\r\n".join(map(json.dumps, reviewed))
    (project.path / "q.jsonl").write_bytes(text.encode("utf-8-sig"))
    _, rows = write(15)
    assert len(rows) == 15 and rows[:9] == reviewed
    assert deleted["id"] not in [row["id"] for row in rows]
    assert write(3, writer="raise SystemExit('never opened')") == (0, rows)


def test_an_unable_writer_is_given_up_on(write, project, capsys):
    project.write("big/a.md", "".join(f"# {n}\n\n{FACT} Trip {n}.\n\n" for n in range(200)))
    assert write(1, "big", says("No.")) == (1, [])
    assert "dropped 40:" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"docs": "nowhere"}, "nowhere does not exist"),
        ({"docs": "pictures"}, ".md"),
        ({"limit": 0}, "--limit"),
        ({"out": "q.csv"}, ".jsonl"),
        ({"out": "notes.jsonl"}, "--out"),
        ({"out": "notes.jsonl/q.jsonl"}, "Cannot write"),
    ],
)
def test_bad_input_is_refused(write, project, capsys, arguments, named):
    project.write("pictures/a.png", "")
    notes = project.write("notes.jsonl", "my notes")
    assert write(**{"limit": 5} | arguments) == (2, [])
    assert named in capsys.readouterr().err
    assert notes.read_text() == "my notes"


def test_the_writer_takes_no_key_that_is_meant_for_the_model_under_test():
    settings = Settings(api_key_env="BOT_KEY", context=512, from_flags=frozenset({"context"}))
    writer = writer_settings(settings, "default")
    assert (writer.model, writer.api_key_env) == (DEFAULT_JUDGE, "RAGEVAL_API_KEY")
    assert writer.context == 512
    assert writer_settings(settings, settings.model).api_key_env == "BOT_KEY"
