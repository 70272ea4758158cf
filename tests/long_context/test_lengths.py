"""What the three suites share: fitting to a length, pairing, and figures by length."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.metrics import Figure
from pytest_rageval.core.settings import Settings
from pytest_rageval.models import open_model
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.suites.lengths.figures import Series, effective_length, stacking_weight
from pytest_rageval.suites.lengths.fitting import fit_blocks, length_label
from pytest_rageval.suites.lengths.suite import ALL_UNITS, GeneratedSuite

SUITES = ["latent_list", "mrcr", "idk"]
ESTIMATE = EstimatingTokenizer()


def assert_fits(suite, tokenizer):
    for unit in suite.units(None):
        for case in unit.cases:
            (request,) = suite.requests(case, tokenizer)
            size = tokenizer.count_chat(request.messages) + request.max_tokens
            assert size <= case.length
            if size < 0.97 * case.length:
                fit, structure = suite.fit_of(case), case.item.structure
                with_more, now = (
                    tokenizer.count_chat(suite.context(structure, blocks))
                    for blocks in (fit.blocks + 1, fit.blocks)
                )
                assert fit.tokens + with_more - now > case.length


@pytest.mark.parametrize("name", SUITES)
def test_a_prompt_with_its_reply_is_just_under_its_length(name, make_suite):
    assert_fits(make_suite(name, lengths=(1024, 3000, 8192), limit=3), ESTIMATE)


@pytest.mark.real_model
@pytest.mark.parametrize("name", SUITES)
def test_lengths_hold_in_a_real_model_s_tokens(name, make_suite, tiny_model):
    tokenizer = open_model(Settings(model=str(tiny_model)), 1).tokenizer
    assert tokenizer.exact
    make_suite(name, limit=30).preflight(tokenizer)
    assert_fits(make_suite(name, lengths=(1024, 8192), limit=3), tokenizer)


@settings(derandomize=True, database=None, max_examples=60)
@given(st.lists(st.integers(1, 90), min_size=1, max_size=9), st.integers(50, 20_000))
def test_the_search_ends_within_the_slack_or_one_block(sizes, most):
    def measure(blocks):
        return 50 + sum(itertools.islice(itertools.cycle(sizes), blocks))

    blocks, size = fit_blocks(measure, most, slack=most // 200)
    assert size == measure(blocks) <= most
    assert most - size <= most // 200 or measure(blocks + 1) > most


def test_a_tokenizer_that_counts_nothing_cannot_hang_the_search():
    with pytest.raises(ValueError, match="does not grow"):
        fit_blocks(lambda blocks: 10, 100, slack=0)


@pytest.mark.parametrize("name", SUITES)
def test_a_unit_is_the_same_under_other_lengths_limits_and_prompts(name, make_suite):
    def units(**changes):
        return [(unit.id, unit.content) for unit in make_suite(name, **changes).units(None)]

    prompts = {name: {key: f"Now: {text}" for key, text in make_suite(name).prompts.items()}}
    assert units(limit=3) == units(limit=4, lengths=(4096,), prompt_texts=prompts)[:3]
    assert not {content for _, content in units(seed=1)} & {content for _, content in units()}


def test_a_new_generator_version_is_not_paired_with_the_old(make_suite):
    suite = make_suite("idk")
    before = next(iter(suite.units(None))).content
    suite.version += 1
    assert next(iter(suite.units(None))).content != before


def test_a_limit_of_all_ends(make_suite):
    assert len(list(make_suite("idk", limit="all").units(None))) == ALL_UNITS


@pytest.mark.parametrize("name", ["mrcr", "idk"])
def test_questions_share_one_context_whichever_are_asked(name, make_suite):
    suite = make_suite(name, lengths=(2048,))
    cases = next(iter(suite.units(None))).cases
    first, *others = (suite.requests(case, ESTIMATE)[0].messages for case in cases)
    for other in others:
        assert all(mine is theirs for mine, theirs in zip(first[:-1], other[:-1], strict=True))
        assert first[-1] not in other
    alone = make_suite(name, lengths=(2048,)).requests(cases[-1], ESTIMATE)[0]
    assert alone.messages == others[-1]


def test_room_to_think_leaves_the_prompt_alone(make_suite):
    def first(**changes):
        suite = make_suite("latent_list", **changes)
        case = next(iter(suite.units(None))).cases[0]
        return case, suite.requests(case, ESTIMATE)[0]

    (case, plain), (roomy_case, roomy) = first(), first(extra_reply_tokens=2000)
    assert roomy.messages == plain.messages
    assert (roomy.max_tokens, roomy_case.length) == (plain.max_tokens + 2000, case.length + 2000)
    assert first(enable_thinking=True)[1].max_tokens == plain.max_tokens + 2048
    assert first(enable_thinking=True, extra_reply_tokens=9)[1].max_tokens == plain.max_tokens + 9


@pytest.mark.parametrize("name", SUITES)
def test_too_short_a_length_is_refused_with_a_minimum_that_works(name, make_suite):
    with pytest.raises(RagevalError, match=r"does not fit in 16 tokens.*minimum of \d+") as error:
        make_suite(name, lengths=(16,)).preflight(ESTIMATE)
    least = int(str(error.value).rstrip(".").split()[-1])
    assert_fits(make_suite(name, lengths=(least,)), ESTIMATE)
    with pytest.raises(RagevalError):
        make_suite(name, lengths=(least - 1,)).preflight(ESTIMATE)


def test_a_run_of_16_tokens_fails_before_any_request(project):
    model = "def reply(messages): open('asked', 'w')"
    result = project.run("--rageval-lengths=16", suite="latent_list", model=model)
    assert result.ret != 0
    assert "need a minimum of" in result.flat
    assert not (project.path / "asked").exists()


def test_a_million_tokens_are_collected_and_overflow_unbuilt(project, monkeypatch):
    built = []
    monkeypatch.setattr(GeneratedSuite, "requests", lambda *arguments: built.append(arguments))
    flags = ["--rageval-lengths=1M", "--rageval-limit=1", "--rageval-set=context=8192"]
    result = project.run(*flags, suite=SUITES, model="def reply(messages): return ''")
    assert built == []
    assert [record["status"] for record in result.records] == ["overflow"] * 13
    assert result.metrics["idk.1M.accuracy"]["value"] is None
    assert result.ret != 0


def test_another_process_builds_the_same_records(project, monkeypatch):
    model = "def reply(messages): return str(len(str(messages)))"
    here = project.run("--rageval-limit=2", suite=SUITES, model=model)
    monkeypatch.setenv("PYTHONHASHSEED", "11")
    there = project.run("--rageval-limit=2", model=model, subprocess=True)
    assert len(here.records) == 52
    assert there.records == here.records


@pytest.mark.parametrize(
    ("selector", "count"),
    [
        ("latent_list", 6),
        ("mrcr", 12),
        ("idk", 60),
        ("tokens0001024", 39),
        ("ops05", 2),
        ("needles04", 4),
        ("stated", 18),
        ("withheld", 42),
    ],
)
def test_selectors(selector, count, project):
    flags = ["--rageval-lengths=1k,10k", "--rageval-limit=3", "--rageval-set=mrcr.needles=2,4,8"]
    result = project.run("--collect-only", "-q", "-k", selector, *flags, suite=SUITES)
    assert result.last_line.startswith(f"{count}/78 tests collected")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("idk", {"keep": 0}),
        ("idk", {"keep": 85}),
        ("mrcr", {"needles": [1]}),
        ("mrcr", {"needles": []}),
        ("mrcr", {"questions": 0}),
        ("latent_list", {"complexities": [0, 5]}),
        ("latent_list", {"complexities": [500]}),
    ],
)
def test_bad_settings_name_the_remedy(name, options, make_suite):
    with pytest.raises(RagevalError, match=r"[Gg]ive "):
        make_suite(name, options)


def test_labels_and_stacking_weights():
    lengths = [512, 1536, 32 * 1024, 32 * 1024 + 1, 128 * 1024, 2**20, 2**21]
    assert [length_label(n) for n in lengths] == ["512", "1536", "32k", "32769", "128k", "1M", "2M"]
    assert [1 / stacking_weight(n) for n in lengths] == [3, 3, 3, 2, 2, 1, 1]


def test_cumulative_scores_weigh_the_bands(project, interpreter):
    model = interpreter().replace(
        "    names = ", "    if len(lines) > 1000: return 'no idea'\n    names = "
    )
    flags = ["--rageval-lengths=1k,33k", "--rageval-limit=1"]
    metrics = project.run(*flags, suite="latent_list", model=model).metrics
    assert metrics["latent_list.all.score"]["value"] == 0.5
    assert metrics["latent_list.upto_1k.score"]["value"] == 1
    assert metrics["latent_list.upto_33k.score"]["value"] == pytest.approx(
        (1 / 3) / (1 / 3 + 1 / 2)
    )
    assert metrics["latent_list.33k_minus_1k.score"]["value"] == -1


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        (0.8, [0, -0.1, -0.5], "Effective length 4k: keeps 85% of s.1k.m (at 8k it does not)."),
        (0.8, [0, 0, 0], "Effective length 8k: keeps 85% of s.1k.m (the longest tried)."),
        (0.8, [-0.5, 0, 0], "Effective length 1k: keeps 85% of s.1k.m (at 2k it does not)."),
        (0.8, [0, None, 0], "Effective length 2k: keeps 85% of s.1k.m (4k was not measured)."),
        (
            0.8,
            [0, 0, -0.115],
            "Effective length 8k: keeps 85% of s.1k.m (the longest tried). "
            "Too few units to be sure.",
        ),
        (0.2, [0, 0, 0], "No effective length: s.1k.m is not clearly above chance."),
        (None, [0, 0, 0], ""),
    ],
)
def test_effective_length(base, changes, expected):
    series = Series("s", "m", [1024, 2048, 4096, 8192])
    names = [series.at(1024), *map(series.change, series.lengths[1:])]
    figures = {
        name: Figure(name, None, None, None, 0, "")
        if value is None
        else Figure(name, value, value - 0.01, value + 0.01, 99, "", chance=0.2)
        for name, value in zip(names, [base, *changes], strict=True)
    }
    assert effective_length(series, figures, 0.85) == expected
