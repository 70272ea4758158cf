"""Calls at once. A barrier lets none through unless four are under way, so no test is timed."""

import pytest

EVERY_DOOR = list(range(12))
ACCURACY = "pipeline.all.accuracy"
FOUR_AT_ONCE = """
barrier, room = threading.Barrier(4, timeout=60), threading.Semaphore(4)

def plain(question):
    assert room.acquire(blocking=False)
    barrier.wait()
    room.release()
    return app.answer(question)

async def later(question):
    assert vars(app).setdefault("loop", asyncio.get_running_loop()) is asyncio.get_running_loop()
    return await asyncio.to_thread(plain, question)

@pytest.fixture(scope="module")
def shared():
    return plain

@pytest.fixture
def memory(tmp_path):
    return tmp_path / "memory"

@pytest.fixture
def fresh(memory, monkeypatch):
    monkeypatch.setenv("READY", "yes")
    state = ["open"]
    def answer(question):
        memory.touch(exist_ok=False)
        reply = plain(question)
        assert (state, os.environ["READY"]) == (["open"], "yes")
        return reply
    yield answer
    state.clear()
"""


@pytest.mark.parametrize("pipeline", ["plain", "later", "'shared'", "'fresh'"])
def test_calls_overlap_and_give_the_serial_results(doors, pipeline):
    serial = doors.run()
    doors.calls()
    doors.test(FOUR_AT_ONCE, pipeline)
    together = doors.run(concurrency=4)
    assert together.ret == 0, together
    assert sorted(doors.calls()) == EVERY_DOOR
    assert doors.rates(together) == doors.rates(serial)
    assert doors.replies(together) == doors.replies(serial)


def test_only_selected_questions_are_asked_and_each_once(doors):
    doors.project.write(
        "conftest.py",
        """
        import pytest
        def pytest_collection_modifyitems(items):
            for item in items:
                if "00003" in item.name:
                    item.add_marker(pytest.mark.skipif("True", reason="not today"))
        """,
    )
    result = doors.run("-k", "00001 or 00003 or 00007", concurrency=4)
    asked = {int(record["question"].split()[-1][:-1]) for record in result.records}
    assert len(asked) == 2 and sorted(doors.calls()) == sorted(asked)


def test_workers_ask_each_question_once(doors):
    result = doors.run("-n2", concurrency=2, repeats=2)
    assert result.metrics[ACCURACY]["value"] == 8 / 12, result
    assert sorted(doors.calls()) == sorted(EVERY_DOOR * 2)


BOT = """
class Bot:
    door = None
    def __call__(self, question):
        return app.answer(f"door {self.door}?")

@pytest.fixture
def bot():
    return Bot()
"""
BY_CASE = """
@pytest.fixture(autouse=True)
def tenant(case, monkeypatch):
    monkeypatch.setenv("QUESTION", case.item.text)
"""
EXCLUSIVE = """
@pytest.fixture
def bot():
    os.mkdir("lock")
    yield app.answer
    os.rmdir("lock")
"""


@pytest.mark.parametrize(
    ("test", "why"),
    [
        (
            (BOT, "'bot'", "bot.door = app.number(case.item.text); rageval.run(case)", "bot"),
            "uses `case` before",
        ),
        ((BY_CASE, "lambda _: app.answer(os.environ['QUESTION'])"), "`tenant` depends on the test"),
        ((EXCLUSIVE, "'bot'"), "FileExistsError"),
    ],
)
def test_where_tests_cannot_share_they_run_in_turn_and_say_why(doors, test, why):
    doors.test(*test)
    result = doors.run(concurrency=4)
    assert (result.ret, result.metrics[ACCURACY]["value"]) == (0, 8 / 12), result
    assert sorted(doors.calls()) == EVERY_DOOR
    assert why in result.flat


def test_a_skip_or_an_error_falls_to_its_own_question(doors):
    code = """
    def picky(question):
        reply = app.answer(question)
        if app.number(question) == 5:
            pytest.skip("not five")
        return 1 / 0 if app.number(question) == 7 else reply
    """
    doors.test(code, "picky")
    result = doors.run(concurrency=4)
    errors = {record["question"] for record in result.records if record["status"] == "error"}
    assert errors == {"What opens door 7?"}
    assert len(result.records) == 22 and "2 skipped" in result.last_line
    assert sorted(doors.calls()) == EVERY_DOOR


ASKING = """
@pytest.fixture
def bot(rageval):
    asked = []
    def answer(question):
        asked.append(question)
        rageval.record("own.fresh", len(asked) == 1)
        return rageval.ask(question), app.answer(question)[1]
    return answer
"""
MODELS = """
def reply(messages):
    return "Perhaps with " + messages[0]["content"].split()[-1]

def judge(messages):
    with open("calls.txt", "a") as log:
        log.write("judge\\n")
    return "Yes"
"""
JUDGE = "--rageval-judge=python:scripted:judge"


def test_the_judge_waits_for_a_batch_of_answers_and_each_has_a_fresh_fixture(doors):
    doors.test(ASKING, "'bot'")
    result = doors.run(JUDGE, model=MODELS)
    calls = doors.calls()
    assert sorted(calls[:12]) == EVERY_DOOR and set(calls[12:]) == {"judge"}
    assert (result.metrics["own.fresh"]["value"], result.metrics["own.fresh"]["n"]) == (1, 12)


def test_by_default_what_a_test_does_between_questions_still_happens(doors):
    code = """
    seen = []
    def remembers(question):
        seen.append(question)
        return app.answer(seen[0])
    """
    doors.test(code, "remembers", body="seen.clear(); rageval.run(case)")
    assert doors.run(JUDGE, model=MODELS).ret == 0
    assert sorted(call for call in doors.calls() if call != "judge") == EVERY_DOOR


def test_the_calls_of_rageval_ask_share_a_batch(doors, monkeypatch):
    from pytest_rageval.models.function import FunctionModel

    sizes, stream = [], FunctionModel.stream
    monkeypatch.setattr("pytest_rageval.running.calls._SECONDS_FOR_OTHERS", 60)
    monkeypatch.setattr(
        FunctionModel, "stream", lambda self, asked: sizes.append(len(asked)) or stream(self, asked)
    )
    doors.test(ASKING, "'bot'")
    result = doors.run(model=MODELS, concurrency=4)
    assert sizes == [4, 4, 4]
    assert all(
        r["question"].split()[-1] in r["exchanges"][0]["reply"]
        for r in result.records
        if r["suite"] == "pipeline"
    )


def test_a_lock_around_rageval_ask_and_threads_of_its_own_do_not_stall(doors, monkeypatch):
    monkeypatch.setattr("pytest_rageval.running.calls._SECONDS_FOR_OTHERS", 0.001)
    code = """
    from concurrent.futures import ThreadPoolExecutor
    lock = threading.Lock()
    @pytest.fixture
    def bot(rageval):
        def answer(question, passages=None):
            with lock, ThreadPoolExecutor(1) as pool:
                return pool.submit(rageval.ask, question).result()
        return answer
    """
    doors.test(code, "'bot'", suite="grounding")
    result = doors.run("--rageval-limit=3", model=MODELS, concurrency=4)
    assert result.ret == 0 and len(result.records) > 6, result


HANGS = """
forever = threading.Event()
def plain(question):
    try:
        forever.wait()
    except:
        return "swallowed", []
async def later(question):
    await asyncio.Event().wait()
"""


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize("pipeline", ["plain", "later"])
def test_a_call_that_hangs_ends_as_an_error(doors, pipeline, concurrency):
    doors.test(HANGS, pipeline)
    result = doors.run("--rageval-limit=2", timeout=0.05, retries=1, concurrency=concurrency)
    assert result.ret == 1 and result.summary["statuses"]["pipeline"] == {"error": 4}
    assert "0.05 s (pipeline.timeout). (2 tries)" in result.records[0]["problem"]


def test_by_default_the_pipeline_stays_in_the_tests_thread(doors):
    code = "import sqlite3; db = sqlite3.connect(':memory:')"
    doors.test(code, "lambda question: db.execute('select 1') and app.answer(question)")
    assert doors.run("--rageval-limit=2").ret == 0


def test_a_wrong_shape_is_not_tried_again(doors):
    doors.test(pipeline="lambda question: app.answer(question)[0]")
    assert doors.run("--rageval-limit=1", retries=3).ret == 1
    assert len(doors.calls()) == 1


def test_slots_and_a_slow_run_point_to_the_key(doors, monkeypatch):
    monkeypatch.setattr("pytest_rageval.running.pipelines._SLOW_SECONDS", 0)
    notes = doors.run("--rageval-limit=2", "--rageval-slots=6").summary["notes"]
    assert len([note for note in notes if "pipeline.concurrency=" in note]) == 2
    assert "concurrency" not in doors.run("--rageval-limit=2", concurrency=2).flat


def test_a_long_batch_shows_progress_while_it_is_answered_and_scored(doors, monkeypatch):
    shares = []
    monkeypatch.setattr(
        "pytest_rageval.running.progress.Progress.answered",
        lambda _, __, share: shares.append(share),
    )
    doors.test(ASKING, "'bot'")
    doors.run(JUDGE, model=MODELS)
    assert any(0 < share < 0.5 for share in shares) and any(0.5 < share < 1 for share in shares)


@pytest.mark.parametrize("key", ["concurrency", "repeats", "timeout"])
def test_a_setting_of_zero_is_refused(doors, key):
    result = doors.run(**{key: 0})
    assert result.ret == 4 and f"pipeline.{key} is 0" in result.flat


@pytest.fixture
def plugins(project, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:randomly -p no:pytest-split -p standin")


def test_under_pytest_timeout_a_test_makes_one_round_of_calls(doors, plugins):
    doors.test(body="rageval.run(case); print('end', file=open('calls.txt', 'a'), flush=True)")
    assert doors.run("--timeout=3600", concurrency=4).ret == 0
    calls = doors.calls()
    assert calls.index("end") == 4 and sorted(c for c in calls if c != "end") == EVERY_DOOR


def test_a_test_that_is_run_again_asks_only_what_failed(doors, plugins):
    code = """
    failed = []
    def flaky(question):
        reply = app.answer(question)
        if app.number(question) == 5 and not failed:
            failed.append(question)
            raise OSError("503")
        return reply
    """
    doors.test(code, "flaky")
    result = doors.run("--reruns=1", concurrency=4)
    assert (result.ret, result.metrics[ACCURACY]["n"]) == (0, 12), result
    assert sorted(doors.calls()) == sorted([*EVERY_DOOR, 5])


def test_an_async_test_can_run_an_async_pipeline(doors):
    code = "async def later(question): return app.answer(question)\nasync def run(r, c): r.run(c)"
    doors.test(code, "later", body="asyncio.run(run(rageval, case))")
    assert doors.run("--rageval-limit=2").ret == 0
