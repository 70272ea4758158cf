import contextlib
import io
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from hypothesis import strategies as st

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Reply
from pytest_rageval.strategies import Filler, Operation, Program, View, operations, programs, views
from pytest_rageval.suites.latent_list.generator import make_structure
from pytest_rageval.suites.latent_list.program import VIEWS
from pytest_rageval.suites.latent_list.scoring import read_answer, score

QUICK = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
GENERATED = st.builds(
    lambda complexity, view, number, blocks: make_structure(0, complexity, view, number).padded(
        blocks
    ),
    st.sampled_from([1, 5, 20]),
    st.sampled_from(VIEWS),
    st.integers(0, 3),
    st.integers(0, 200),
)
SOURCES = pytest.mark.parametrize(
    "source",
    [programs(), programs(complexity=st.integers(1, 7)), GENERATED],
    ids=["drawn", "exact", "suite"],
)


def python_gives(program):
    """The last thing that Python's own prompt would show. Any exception fails the test."""
    names = {}
    for line in str(program).splitlines():
        assert line.startswith(">> ")
        with contextlib.redirect_stdout(io.StringIO()) as shown:
            exec(compile(line.removeprefix(">> "), "program", "single"), names)
    return shown.getvalue().strip()


@SOURCES
@QUICK
@given(st.data())
def test_a_program_runs_and_python_agrees_with_or_without_filler(source, data):
    program = data.draw(source)
    assert python_gives(program) == str(program.answer)
    assert python_gives(program.without_filler()) == str(program.answer)


@SOURCES
@QUICK
@given(st.data())
def test_leaving_out_any_operation_changes_the_answer(source, data):
    program = data.draw(source)
    steps = program.operations
    for at in range(len(steps)):
        shorter = Program(steps[:at] + steps[at + 1 :], program.view)
        assert python_gives(shorter) != str(program.answer)


@QUICK
@given(programs(operations=operations("pop", "sort"), views=views("sum"), min_fillers=2))
def test_strategies_can_be_narrowed(program):
    assert {operation.name for operation in program.operations} <= {"pop", "sort"}
    assert program.view.name == "sum"
    assert len(program.steps) - len(program.operations) >= 2


@pytest.mark.parametrize("name", ["insert", "remove", "reverse"])
def test_programs_shrink_to_one_operation(name):
    def uses(program):
        return name in {operation.name for operation in program.operations}

    smallest = find(
        programs(),
        uses,
        settings=settings(QUICK, max_examples=500, phases=[Phase.generate, Phase.shrink]),
    )
    assert len(smallest.steps) == 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: operations("popp"), "Did you mean 'pop'"),
        (lambda: views("mean"), "Unknown view"),
        (lambda: programs(min_fillers=9), "min_fillers <= max_fillers"),
        (lambda: programs(complexity=0), "give 1 to 40"),
        (lambda: programs(complexity=2, operations=operations("pop")), "not both"),
        (
            lambda: programs(fillers=st.just(Filler((Operation("pop"),))), min_fillers=1),
            "filler changes the list",
        ),
    ],
)
def test_misused_strategies_say_why(build, message):
    with pytest.raises(RagevalError, match=message):
        find(build(), bool, settings=QUICK)


def test_complexities_and_views_come_in_equal_shares(make_suite):
    units = make_suite("latent_list", limit=15).units(None)
    tags = [unit.cases[0].tags for unit in units]
    assert {(tag["complexity"], tag["view"]) for tag in tags} == {
        (complexity, view) for complexity in (1, 5, 20) for view in VIEWS
    }
    assert {tag["view"] for tag in tags[:6]} == set(VIEWS)


def test_operations_are_spread_evenly_among_equal_shares_of_filler():
    steps = make_structure(0, 20, "sum", 0).padded(3000).steps
    places = [at / len(steps) for at, step in enumerate(steps) if isinstance(step, Operation)]
    assert places == pytest.approx([(n + 0.5) / 20 for n in range(20)], abs=0.03)
    kinds = Counter(
        min(2, len({operation.name for operation in step.operations}))
        for step in steps
        if isinstance(step, Filler)
    )
    assert kinds == {0: 1000, 1: 1000, 2: 1000}


@pytest.mark.parametrize(
    ("view", "text", "expected"),
    [
        ("sum", "-42", -42),
        ("sum", "**−1,204**.", -1204),
        ("sum", ">> 7", 7),
        ("sum", "7.0", 7),
        ("sum", "```python\n7\n```\nThat took 3 steps.", 7),
        ("sum", "7\nThe list ends with 9.", 7),
        ("sum", "a is [1, 2, 3], so sum(a[1:3]) = 2 + 3 = 5", 5),
        ("sum", "Maybe 4.\n**Answer:** 2 + 3 = 5\nFound in 2 steps.", 5),
        ("sum", "The result is the sum of 2 and 3, which is 5.", 5),
        ("sum", "$\\boxed{5}$ after 2 steps", 5),
        ("sum", "<think>4?</think>5", 5),
        ("sum", "Do nothing.\nDo nothing.\n5", 5),
        ("sum", "[1, 2, 3]", None),
        ("sum", ">> a.append(12)\n>> sum(a[1:3])", None),
        ("sum", "<think>4", None),
        ("sum", "", None),
        ("sum", "9" * 5000, None),
        ("print", "[1,-2, 3]", [1, -2, 3]),
        ("print", "[]", []),
        ("print", "From [1, 2, 3] we get a[0:2] = [1, 2].", [1, 2]),
        ("print", "Output: `[4]`, not [5]", [4]),
        ("print", "a = [1, 2, 3, 4, 5, 6]", None),
        ("print", "[1, 2,", None),
        ("print", "5", None),
        ("print", "852, 2262, -890", [852, 2262, -890]),
        ("print", "It was [1, 2, 3].\nAnswer: 2, 3.", [2, 3]),
        ("print", "1, 2 are the indices, which give [2, 3]", [2, 3]),
        ("print", "2, 3,", None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_reading_a_reply(view, text, expected):
    assert read_answer(Reply(text), View(view, 1, 3)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("First the list has 6 items, then", None), ("Answer: 12", None), ("12\nBecause 3", 12)],
)
def test_a_reply_that_was_cut_off_gives_only_a_finished_answer(text, expected):
    assert read_answer(Reply(text, "length"), View("len")) == expected


@pytest.mark.parametrize("text", ["1, 2, 3", "1,2,3", "Answer: 1, 2, -"])
def test_a_list_without_brackets_that_was_cut_off_is_no_answer(text):
    assert read_answer(Reply(text, "length"), View("print", 0, 2)) is None


@pytest.mark.parametrize(
    ("given_", "truth", "expected"),
    [(90, 100, 0.9), (-110, -100, 0.9), (300, 100, 0), (0, 0, 1), (1, 0, 0), ([1, 2], [1, 3], 0)],
)
def test_scoring(given_, truth, expected):
    assert score(given_, truth) == pytest.approx(expected)


def test_an_interpreter_scores_one_at_every_length_and_complexity(project, interpreter):
    flags = ["--rageval-lengths=512,2k,8k", "--rageval-limit=15"]
    result = project.run(*flags, suite="latent_list", model=interpreter())
    for complexity in (1, 5, 20):
        for length in ("512", "2k", "8k"):
            assert (
                result.metrics[f"latent_list.complexity_{complexity}.{length}.score"]["value"] == 1
            )
    assert "Effective length 8k" in result.flat
    assert "Lengths are estimated" in result.flat
    assert result.ret == 0


def test_chance_is_at_least_what_ignoring_the_operations_earns(project, interpreter):
    model = interpreter().replace("lines[1:-1]", "[]")
    result = project.run(
        "--rageval-lengths=512", "--rageval-limit=15", suite="latent_list", model=model
    )
    for record in result.records:
        assert record["score"] == record["values"]["chance_untouched"] < 1
    assert (
        0
        < result.metrics["latent_list.all.score"]["value"]
        <= result.metrics["latent_list.all.score"]["chance"]
    )


def test_a_length_that_overflowed_shows_no_cumulative_score(project, interpreter):
    flags = ["--rageval-lengths=512,1k,64k", "--rageval-limit=1", "--rageval-set=context=2048"]
    result = project.run(*flags, suite="latent_list", model=interpreter())
    assert "64k n/a n/a" in result.flat
