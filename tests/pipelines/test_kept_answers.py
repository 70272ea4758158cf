"""--rageval-resume, and the cache under pipeline.version."""

import subprocess

import pytest

RESUME = "--rageval-resume"
DIES = """
def dies(question):
    asked.append(question)
    if len(asked) == 7 and os.path.exists("fuse"):
        os.remove("fuse")
        {end}
    return app.answer(question)
asked = []
"""
INTERRUPTED = DIES.format(end="raise KeyboardInterrupt")


def seconds(result):
    return {record["case"]: record["values"]["seconds"] for record in result.records}


def interrupt(doors, *flags, **keys):
    doors.project.write("fuse", "")
    doors.test(INTERRUPTED, "dies")
    arguments = [f"--rageval-set=pipeline.{key}={value}" for key, value in keys.items()]
    words, _ = doors.project.arguments("--rageval-data=pipeline=doors.csv", *arguments, *flags)
    assert doors.project.pytester.inline_run(*words, no_reraise_ctrlc=True).ret == 2
    return doors.calls()


def test_killed_half_way_and_resumed(doors):
    unbroken = doors.run()
    doors.calls()
    doors.project.write("fuse", "")
    doors.test(DIES.format(end="os.kill(os.getpid(), signal.SIGKILL)"), "dies")
    killed = doors.run(subprocess=True)
    before = doors.calls()
    assert (killed.ret, len(before)) == (-9, 6)
    [journal] = doors.project.path.glob(".rageval/unfinished/*/*.jsonl")
    journal.write_text(journal.read_text() + '["a line cut sh')

    resumed = doors.run(RESUME, concurrency=3)
    assert sorted(before + doors.calls()) == list(range(12))
    assert resumed.ret == 0 and doors.rates(resumed) == doors.rates(unbroken)
    assert seconds(killed).items() <= seconds(resumed).items()
    assert "kept 6 answers" in resumed.flat

    assert "no unfinished run" in doors.run(RESUME).flat
    assert len(doors.calls()) == 12


def test_answers_that_no_test_has_reported_are_kept_for_workers_too(doors):
    before = interrupt(doors, concurrency=2)
    assert doors.run(RESUME, "-n2").ret == 0
    # The other call that was under way may or may not have been waited for.
    assert len(before) >= 5 and set(before[:5]).isdisjoint(doors.calls())


def test_another_selection_leaves_the_answers_alone(doors):
    interrupt(doors)
    doors.run("-k", "00000")
    doors.calls()
    doors.run(RESUME)
    assert len(doors.calls()) == 6


def test_a_change_to_the_code_or_the_data_is_refused(doors):
    def git(*words):
        names = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *names, *words], check=True, capture_output=True)

    def refusal():
        result = doors.run(RESUME)
        assert result.ret == 4 and not doors.calls()
        return result.flat

    prompt = doors.project.write("prompt.txt", "one")
    git("init")
    git("add", "prompt.txt")
    git("commit", "-m", "first")
    prompt.write_text("two")
    interrupt(doors)
    questions = doors.project.path / "doors.csv"
    text = questions.read_text()
    questions.write_text(text.replace("code3x,", "code4x,"))
    assert "the data" in refusal()
    questions.write_text(text)
    prompt.write_text("three")
    assert "the uncommitted code" in refusal()
    git("commit", "-am", "second")
    assert "the commit" in refusal()


def test_after_errors_only_those_are_asked_again_of_a_model_too(project):
    model = """
        import os
        def reply(messages):
            with open("calls.txt", "a+") as log:
                log.write("x")
                if log.tell() == 3:
                    raise OSError("503")
            return "NOT_ENOUGH"
    """
    flags = ["--rageval-limit=5", "-k", "gold"]
    assert project.run(*flags, suite="grounding", model=model).ret == 1
    asked = len((project.path / "calls.txt").read_text())
    resumed = project.run(*flags, RESUME, model=model)
    assert resumed.ret == 0 and len((project.path / "calls.txt").read_text()) == asked + 1


def test_a_version_caches_answers_with_their_seconds(doors):
    def asked(*flags, **keys):
        result = doors.run("--rageval-limit=3", *flags, **keys)
        return len(doors.calls()), seconds(result)

    count, first = asked(version="a")
    assert count == 3 and asked(version="a") == (0, first)
    assert asked(version="a", repeats=2)[0] == 3
    assert [asked(version="b")[0], asked("--rageval-no-cache", version="a")[0]] == [3, 3]
    doors.test(pipeline="lambda question: app.answer(question)")
    assert asked(version="a")[0] == 3


def test_projects_do_not_share_answers(doors):
    for name in ("one", "two"):
        doors.project.write(f"{name}/pyproject.toml", "[tool.rageval]")
        doors.project.write(
            f"{name}/test_{name}.py", (doors.project.path / "test_app.py").read_text()
        )
        doors.run(name, "-o", "pythonpath=.", "--rageval-limit=2", version=1)
        assert len(doors.calls()) == 2


@pytest.mark.parametrize("other", ["--rageval-model=python:scripted:other", "--rageval-seed=0"])
def test_a_cached_answer_belongs_to_its_candidate_and_its_model(doors, other):
    code = """
    @pytest.fixture(params=["left", "right"])
    def bot(request, rageval):
        return lambda q: (f"{request.param} {rageval.ask(q).text}", app.answer(q)[1])
    """
    doors.test(code, "'bot'")
    model = "reply = lambda _: 'one'\nother = lambda _: 'two'"
    doors.run("--rageval-limit=1", "-k", "left or right", model=model, version=1)
    doors.calls()
    result = doors.run("--rageval-limit=1", "-k", "right", other, model=model, version=1)
    changed = "other" in other
    assert set(doors.replies(result).values()) == {"right two" if changed else "right one"}
    assert len(doors.calls()) == changed and result.manifest["unused_model"] is None
