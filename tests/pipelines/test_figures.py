"""Repeats, latency and tokens."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from pytest_rageval.cli import main
from pytest_rageval.core.exchange import Query, Reply
from pytest_rageval.models.function import FunctionModel
from pytest_rageval.models.results import reply_from
from pytest_rageval.stats.intervals import mean_interval, quantile_interval

MEDIAN, P95, TOKENS = "pipeline.latency.median", "pipeline.latency.p95", "pipeline.tokens.mean"
# Door n takes n + 1 seconds by the clock that `clock` puts in, and 100 n tokens.
COSTLY = """
from pytest_rageval.running import calls
def costly(question):
    text, passages = app.answer(question)
    calls.perf_counter.now += app.number(question) + 1
    return {"answer": text, "passages": passages, "usage": 100 * app.number(question)}
"""
ASKING = """
@pytest.fixture
def bot(rageval):
    return lambda q: (f"{rageval.ask(q).text} {rageval.ask(q).text}", app.answer(q)[1])
"""


@pytest.fixture
def clock(monkeypatch):
    def read():
        return read.now

    read.now = 1.0
    monkeypatch.setattr("pytest_rageval.running.calls.perf_counter", read)


@pytest.fixture
def sampling(monkeypatch):
    """A model whose reply is its sample's number, as a seeded engine's depends on it."""

    def reply(_, request):
        return Reply(str(request.repeat), prompt_tokens=20, reply_tokens=5)

    monkeypatch.setattr(FunctionModel, "_reply", reply)
    return "reply = str"


def test_latency_and_tokens_are_figures_that_a_threshold_can_name(doors, clock, capsys):
    doors.test(COSTLY, "costly")
    gates = [f"--rageval-gate={gate}" for gate in (f"{MEDIAN}<=7", f"{P95}<=7", f"{TOKENS}<=600")]
    result = doors.run(*gates)
    assert [gate["verdict"] for gate in result.summary["gates"]] == ["pass", "fail", "pass"]
    figures = [
        [result.metrics[name][k] for k in ("value", "low", "high")] for name in (MEDIAN, P95)
    ]
    assert figures == [[6.5, 3, 10], [pytest.approx(11.45), 10, None]]
    assert result.metrics[TOKENS]["low"] < result.metrics[TOKENS]["value"] == 550
    assert "latency median 6.50 [3.00, 10.00] 12 <=7 pass seconds" in result.flat
    assert "no bound" in (result.folder / "summary.md").read_text()
    page = (result.folder / "report.html").read_text()
    assert '<th scope="col">Seconds</th>' in page and 'cx="32.50%"' in page  # 6.5 of 20

    shards = [doors.run(f"--rageval-shard={n}/2").folder for n in (1, 2)]
    for verb in (["score", result.folder], ["merge", *shards]):
        capsys.readouterr()
        main([*map(str, verb), "--json", f"--out={verb[0]}"])
        again = {
            figure["name"]: figure for figure in json.loads(capsys.readouterr().out)["metrics"]
        }
        assert again == result.metrics
    assert main(["history", str(result.folder), f"--metric={MEDIAN}", "--html=past.html"]) == 0
    assert "6.50 [3.00, 10.00] seconds n=12" in capsys.readouterr().out

    assert main(["baseline", str(result.folder)]) == 0
    assert "seconds" not in (doors.project.path / "rageval-baseline.json").read_text()
    doors.test(COSTLY.replace("+ 1", "+ 99"), "costly")
    slower = doors.run("--rageval-baseline=rageval-baseline.json")
    assert slower.ret == 0 and not {MEDIAN, P95, TOKENS} & {
        g["metric"] for g in slower.summary["gates"]
    }


def test_a_gate_fails_on_what_was_not_measured(doors):
    some = "dict(zip(['answer', 'passages', 'usage'], [*app.answer(q), app.number(q) or None]))"
    doors.test(pipeline=f"lambda q: {some}")
    gates = [f"--rageval-gate={TOKENS}<=99", f"--rageval-gate={P95}<=99"]
    tokens, slowest = doors.run(*gates, "--rageval-set=gate_on=bound").summary["gates"]
    assert (
        tokens["verdict"] == "fail" and "1 case" in tokens["reason"] and "usage" in tokens["reason"]
    )
    assert slowest["verdict"] == "fail" and "no upper bound" in slowest["reason"]


def test_a_latency_gate_does_not_break_a_run_of_other_suites(doors, project):
    flags = ["--rageval-limit=1", "-k", "gold", "evals/test_grounding.py"]
    project.write("pyproject.toml", f"[tool.rageval]\ngate = ['{P95}<=2.5']")
    result = project.run(*flags, suite="grounding", model="reply = str")
    assert [gate["verdict"] for gate in result.summary["gates"]] == ["not_run"]


def test_rageval_ask_gives_tokens_and_its_cache_gives_no_latency(doors, sampling):
    doors.test(ASKING.replace("(q).text} {", "(q + '!').text} {"), "'bot'")
    flags = ["--rageval-limit=3", "--rageval-set=model_version=1", f"--rageval-gate={MEDIAN}<=999"]
    first, second = (doors.run(*flags, model=sampling) for _ in range(2))
    assert (
        first.ret == 0 and first.metrics[TOKENS]["value"] == second.metrics[TOKENS]["value"] == 50
    )
    assert second.metrics[MEDIAN]["value"] is None
    assert second.ret == 1 and "--rageval-no-cache" in second.summary["gates"][0]["reason"]


@pytest.mark.parametrize(
    ("more", "tokens"),
    [
        ({"usage": 12}, 12),
        ({"usage": {"prompt_tokens": 10, "completion_tokens": 2}}, 12),
        ({"usage": SimpleNamespace(input_tokens=10, output_tokens=2)}, 12),
        ({"answer": SimpleNamespace(content="A", usage_metadata={"total_tokens": 12})}, 12),
        ({"usage": {"completion_tokens": 2}}, None),
        ({"usage": float("nan")}, None),
        ({"usage": "heavy"}, None),
    ],
)
def test_usage_is_read_as_libraries_give_it(more, tokens):
    assert reply_from({"answer": "A", "passages": [], **more}, Query("Q")).tokens == tokens


def test_repeats_are_one_unit_and_flips_are_counted(doors):
    code = """
    from collections import Counter
    asked = Counter()
    def moody(question):
        asked[question] += 1
        n = app.number(question)
        wrong = n in (1, 2, 3) and asked[question] == 2
        return "a guess" if wrong else f"code{n}x", app.answer(question)[1]
    """
    doors.test(code, "moody")
    metrics = doors.run(repeats=3).metrics
    assert len(doors.calls()) == 36
    accuracy, flips = metrics["pipeline.all.accuracy"], metrics["pipeline.all.flip_rate"]
    assert (accuracy["value"], accuracy["n"], accuracy["cases"]) == (33 / 36, 12, 36)
    # Three questions, in each of which two of the three pairs differ.
    assert (flips["value"], flips["n"]) == (pytest.approx(6 / 36), 12)


def test_sampled_asks_differ_and_are_the_same_in_every_run(doors, sampling):
    plain = """
@pytest.mark.parametrize("n", range(2))
def test_own(rageval, n):
    with open("own.txt", "a") as log:
        print(rageval.ask("Hello").text, rageval.ask("Hello").text, file=log)
"""
    doors.test("\n" + ASKING + plain, "'bot'")
    flags = ["--rageval-limit=2", "--rageval-set=temperature=0.7"]
    serial, together = (doors.run(*flags, model=sampling, repeats=2, concurrency=n) for n in (1, 3))
    assert doors.replies(serial) == doors.replies(together)
    assert len({word for reply in doors.replies(serial).values() for word in reply.split()}) == 8
    own = (doors.project.path / "own.txt").read_text().split()
    assert len(set(own)) == 4 and own[:4] == own[4:]


@pytest.mark.parametrize(("n", "share"), [(25, 0.5), (100, 0.95)])
def test_a_quantiles_interval_is_that_of_the_order_statistics(n, share):
    found = quantile_interval(np.arange(1, n + 1), np.arange(n), share, seed=0)
    exact = binom.ppf(0.025, n, share), binom.ppf(0.975, n, share) + 1
    assert (found.low, found.high) == pytest.approx(exact, abs=1)


def test_repeats_of_a_question_do_not_narrow_an_amounts_interval():
    values, units = np.arange(1.0, 21), np.arange(20)
    for interval in (mean_interval, lambda *data, seed: quantile_interval(*data, 0.5, seed=seed)):
        once, often = (
            interval(values, units, seed=0),
            interval(values.repeat(5), units.repeat(5), seed=0),
        )
        assert (often.low, often.high, often.n) == pytest.approx((once.low, once.high, 20))
