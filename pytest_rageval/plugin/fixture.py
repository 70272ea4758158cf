"""The object that a test gets as `rageval`."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import pytest

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Reply, Request, exchange_json, first_failure
from pytest_rageval.core.metrics import Metric
from pytest_rageval.core.records import Record
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.text import printable
from pytest_rageval.plugin.ahead import Ahead
from pytest_rageval.plugin.candidates import function_of, name_of
from pytest_rageval.plugin.selection import Selection, pipeline_of
from pytest_rageval.running.dialogue import Dialogue, sampled
from pytest_rageval.running.runner import Asked, Runner
from pytest_rageval.running.sample import METRIC_NAME
from pytest_rageval.running.scoring import Scored
from pytest_rageval.suites.base import Case
from pytest_rageval.suites.registry import registered

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

    from pytest_rageval.scoring.grade import Grade


@dataclass
class Outbox:
    """What a test has produced and its next report will carry."""

    results: list[Scored] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    recorded: Counter[str] = field(default_factory=Counter)


OUTBOX = pytest.StashKey[Outbox]()


class Rageval:
    def __init__(
        self,
        request: pytest.FixtureRequest,
        item: pytest.Item,
        selection: Selection,
        runner: Runner,
        ahead: Ahead,
    ) -> None:
        """`item` is the running test, or a later one whose case that answers."""
        self._request, self._item, self._selection = request, item, selection
        self._runner, self._ahead = runner, ahead
        self._outbox = item.stash.setdefault(OUTBOX, Outbox())
        self._recorded = self._outbox.recorded
        self._exchanges: list[dict[str, Any]] = []
        self._asked: Counter[Request] = Counter()

    def run(self, case: Case) -> Record:
        """Runs the case that the marker gave this test. A wrong answer does not raise."""
        item = self._item
        entry = self._selection.entry_of(item)
        if entry is None or entry.case is not case:
            _fail("rageval.run takes the `case` of a test marked @pytest.mark.rageval(SUITE).")
        if self._recorded[entry.id]:
            _fail("rageval.run was called twice: a case runs once.")
        self._recorded[entry.id] += 1
        runner = self._runner
        if pipeline_of(item):
            rageval_of = partial(
                Rageval, self._request, selection=self._selection, runner=runner, ahead=self._ahead
            )
            source = partial(self._ahead.source, self._request, entry, runner, rageval_of)
            scored = runner.run_pipeline(entry, source)
        else:
            scored = runner.run(entry)
        self._outbox.results.append(scored)
        return scored.record

    def ask(
        self, prompt: str | Sequence[Mapping[str, str]] | Request, *, max_tokens: int = 256
    ) -> Reply:
        """The run's model's reply to a text or to chat messages, cached like any other.

        An error or an overflow fails the test, so that it is never scored as a wrong answer.
        """
        request = prompt if isinstance(prompt, Request) else _request(prompt, max_tokens)
        if (caller := self._runner.pipelines.caller).calling:
            [reply] = _checked(lambda: [caller.ask(request)])
        else:
            if self._selection.settings.temperature:
                request = sampled(request, self._asked, name_of(self._item))
            [reply] = self._answered("model", [request])
        self._exchanges.append(exchange_json(request, reply))
        return reply

    def ask_judge(self, requests: Sequence[Request]) -> list[Reply]:
        """The judge's replies, asked in one batch. An error or an overflow fails the test."""
        return self._answered("judge", requests)

    def grade(
        self,
        answer: str | Reply,
        *,
        question: str,
        reference: str | Sequence[str] = (),
        passages: str | Sequence[str] | None = None,
    ) -> Grade:
        """Tells whether an answer is correct, faithful to its passages, or a refusal."""
        from pytest_rageval.scoring.grade import grade_answer

        reply = Reply(answer) if isinstance(answer, str) else answer
        if not (isinstance(reply, Reply) and isinstance(question, str)):
            _fail("rageval.grade takes the answer and the question as texts.")
        references = _texts("reference", reference)
        passages = None if passages is None else _texts("passages", passages)
        try:
            if self._selection.settings.judge:
                # Even an answer that the rules settle must not pass without its judge.
                self._runner.roles["judge"]
            settings = self._selection.settings
            dialogue = Dialogue(grade_answer(settings, reply, question, references, passages))
            replies: dict[Request, Reply] = {}
            while asked := dialogue.waiting:
                replies |= zip(asked, self._answered("scoring", asked), strict=True)
                dialogue.catch_up(replies)
            if dialogue.error:
                raise dialogue.error
        except RagevalError as error:
            _fail(str(error))
        grade: Grade = dialogue.result
        return grade

    def record(
        self,
        metric: str,
        score: float,
        *,
        unit: str | None = None,
        better: Literal["higher", "lower"] = "higher",
        outcome: str | None = None,
    ) -> None:
        """Adds a score from 0 to 1 to a metric of your own, named `group.measure`.

        Scores of one `unit` are resampled together; by default each test is a unit, and in a
        suite's test the case's item is.
        """
        group, _, measure = str(metric).partition(".")
        if not METRIC_NAME.fullmatch(str(metric)):
            _fail(f"The metric name {metric!r} is not GROUP.MEASURE. Write it like faq.accuracy.")
        if group in registered() or group in self._selection.suites:
            _fail(f"The metric {metric} is named after the suite {group}. Choose another group.")
        if not (isinstance(score, numbers.Real) or hasattr(score, "item")) or not 0 <= score <= 1:
            _fail(f"The score of {metric} is {score!r}. Give a bool, or a number from 0 to 1.")
        if better not in ("higher", "lower"):
            _fail(f"better is {better!r}. Give 'higher' or 'lower'.")
        test, given = name_of(self._item), None if unit is None else str(unit)
        unit, content = test, digest(test)
        if entry := self._selection.entry_of(self._item):
            # A case's pytest id is its place in the sample, which moves when rows are added.
            unit, content = f"{entry.suite.name}:{entry.unit.id}", entry.unit.content
            named = entry.case.name if given is None else f"{entry.unit.id}-{entry.case.name}"
            test = f"{function_of(self._item)}[{named}]"
        if given is not None:
            unit, content = given, digest(given)
        name = measure if unit == test else f"{measure} {test.replace('/', '%2F')}"
        case = self._numbered(f"{group}/{unit}/{name}")
        tags = {"measure": measure}
        merit = float(score) if better == "higher" else 1 - float(score)
        record = Record(
            case,
            group,
            unit,
            content,
            tags,
            "scored",
            outcome=None if outcome is None else str(outcome),
            # A record's score is always better when higher.
            score=merit,
            values={"value": float(score)},
            exchanges=list(self._exchanges),
        )
        self._outbox.metrics.append(Metric(metric, tags, "value", better=better, headline=True))
        self._outbox.results.append(Scored(record, merit < 1))

    def check(
        self,
        strategy: SearchStrategy[Any],
        compare: Callable[..., Any],
        *,
        examples: int | None = None,
        calls: int | None = None,
    ) -> None:
        """Tests a property of the model with Hypothesis, and records the shrunk counterexample.

        `compare(example, ask)` returns (expected, actual), or asserts.
        """
        from pytest_rageval.suites.properties.search import check_property

        def ask(request: Request) -> Reply:
            return self._runner.ask("model", [request])[0]

        settings, test = self._selection.settings, name_of(self._item)
        try:
            records = check_property(settings, test, ask, strategy, compare, examples, calls)
        except RagevalError as error:
            _fail(str(error))
        for record in records:
            record = replace(record, case=self._numbered(record.case))
            self._outbox.results.append(Scored(record, record.score == 0))

    def _numbered(self, case: str) -> str:
        """Tells apart the records that one test makes under one name."""
        self._recorded[case] += 1
        return case if self._recorded[case] == 1 else f"{case} #{self._recorded[case]}"

    def _answered(self, role: Asked, requests: Sequence[Request]) -> list[Reply]:
        return _checked(partial(self._runner.ask, role, requests))


def _checked(ask: Callable[[], list[Reply]]) -> list[Reply]:
    try:
        replies = ask()
    except RagevalError as error:
        _fail(str(error))
    if failed := first_failure(replies):
        _fail(": ".join(failed))
    return replies


def _request(prompt: str | Sequence[Mapping[str, str]], max_tokens: int) -> Request:
    if not isinstance(max_tokens, int) or max_tokens < 1:
        _fail(f"max_tokens is {max_tokens!r}. Give 1 or more.")
    chat = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    try:
        messages = tuple(Message(message["role"], message["content"]) for message in chat)
    except (KeyError, TypeError):
        messages = ()
    if not messages or not all(isinstance(message.content, str) for message in messages):
        _fail("rageval.ask takes a text, or a list of {'role': ..., 'content': TEXT} messages.")
    return Request(messages, max_tokens)


def _texts(name: str, given: object) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(text, str) for text in texts):
        _fail(f"rageval.grade takes {name} as a text or a list of texts.")
    return tuple(filter(str.strip, texts))


def _fail(message: str) -> NoReturn:
    # Raised afresh, so that pytest prints no chain of causes.
    raise pytest.fail.Exception(printable(f"rageval: {message}"), pytrace=False) from None
