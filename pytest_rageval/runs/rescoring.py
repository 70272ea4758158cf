"""Scores a stored run again, from its transcripts, with no model under test."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import fields, replace
from itertools import groupby, islice
from typing import Any

import msgspec

from pytest_rageval.core.config import stored_settings
from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import exchange_json, first_failure, reply_from_json
from pytest_rageval.core.manifest import Manifest, SuiteInfo
from pytest_rageval.core.migrations import current_key
from pytest_rageval.core.records import Record
from pytest_rageval.core.secrets import MASK
from pytest_rageval.core.settings import Settings
from pytest_rageval.models.estimate import EstimatingTokenizer
from pytest_rageval.models.roles import Roles
from pytest_rageval.running.answering import Transcript, dialogue_of
from pytest_rageval.running.sample import draw_sample, judged_by, scored_by
from pytest_rageval.running.scoring import score
from pytest_rageval.runs.folder import Run, read_records
from pytest_rageval.scoring.checks import PREFIX, Criterion
from pytest_rageval.suites import registry
from pytest_rageval.suites.base import Case, Suite
from pytest_rageval.suites.checked import with_kept_checks
from pytest_rageval.suites.own_system import OwnSystem

_BATCH = 48
_ITEM_KEYS = (
    "seed",
    "data",
    "limit",
    "long_context_limit",
    "lengths",
    "temperature",
    "extra_reply_tokens",
)


class Rescoring:
    """A suite is scored again whole or not at all, so that its figures rest on one set of rules."""

    def __init__(
        self,
        run: Run,
        settings: Settings,
        own_suites: Mapping[str, str] | None = None,
        wanted: Callable[[SuiteInfo, type[Suite]], bool] = lambda info, suite: True,
    ) -> None:
        """`own_suites` gives MODULE:CLASS by name; a stored run never names code to import."""
        assert run.folder
        self._folder, self._wanted = run.folder, wanted
        self._roles = Roles(settings)
        self.suites: dict[str, Suite] = {}
        self.keys: dict[str, Any] = {}
        """The answer keys, by case."""
        self.notes: list[str] = []
        self._kept: dict[str, list[str]] = {}
        """By suite, the scorers whose stored values are kept."""
        unset: dict[str, Any] = dict.fromkeys(("limit", "long_context_limit", "lengths", "shard"))
        settings = replace(settings, **unset | stored_settings(run.manifest.settings, _ITEM_KEYS))
        infos = []
        for info in run.manifest.suites:
            if any(cell.cases for cell in info.cells):
                spec = (own_suites or {}).get(info.name, info.name)
                if why := self._prepare(info, spec, settings):
                    self.notes.append(f"The stored scores of {info.name} are kept: {why}.")
            suite = self.suites.get(info.name)
            new = judged_by(scored_by(info, suite), suite, self._roles) if suite else info
            kept = {k: v for k, v in info.scorers.items() if k in self._kept.get(info.name, ())}
            infos.append(replace(new, scorers={**new.scorers, **kept}))
        self.manifest: Manifest = replace(run.manifest, suites=infos)
        if self._roles.entailment:
            self.manifest = replace(self.manifest, entailment=self._roles.info("entailment"))
        if "judge" in self._roles.opened:
            self.manifest = replace(self.manifest, judge=self._roles.info("judge"))
        elif not any(info.judging for info in infos):
            self.manifest = replace(self.manifest, judge={})

    def records(self) -> Iterator[Record]:
        with closing(self):
            yield from self.scored(read_records(self._folder))

    def scored(self, records: Iterable[Record]) -> Iterator[Record]:
        """These records of the run, scored from the replies that they hold."""
        for name, of_suite in groupby(records, lambda record: record.suite):
            if (suite := self.suites.get(name)) is None:
                yield from of_suite
                continue
            while batch := [self._transcript(suite, r) for r in islice(of_suite, _BATCH)]:
                for old, new in zip(batch, score(batch, self._roles.scoring), strict=True):
                    checked = getattr(suite, "checked_stage", None) == old.record.tags.get("stage")
                    kept = self._kept.get(name, ()) if checked else ()
                    yield with_kept_checks(new.record, old.record, kept)

    def close(self) -> None:
        self._roles.close()

    def _prepare(self, info: SuiteInfo, spec: str, settings: Settings) -> str | None:
        """Finds every answered case's key, or says why the suite cannot be scored again."""
        if info.from_tests:
            return "your tests gave them"
        if ":" not in spec and (info.own_suite or spec not in registry.registered()):
            return "its class is not registered or named with --suite"
        kind = registry.find(spec, settings.root)
        if not issubclass(kind, Suite) or kind.AnswerKey is None:
            return "the suite declares no AnswerKey"
        if not self._wanted(info, kind):
            return None
        if MASK in str(info.options):
            return "a secret was taken out of its options. Move it to the environment"
        known = {field.name for field in fields(kind.Options)}
        options = {
            k: value for k, value in info.options.items() if k in known and value is not None
        }
        suite = kind(
            replace(settings, suite_options={**settings.suite_options, info.name: options})
        )
        keys, lacking = {}, []
        try:
            for record in filter(_answered, read_records(self._folder, suite=info.name)):
                if record.redacted:
                    return f"{record.case} held a secret, so its transcript is not stored whole"
                if record.answer_key is None:
                    lacking.append(record)
                else:
                    key = (
                        record.answer_key
                        if info.own_suite
                        else current_key(info.name, record.answer_key)
                    )
                    keys[record.case] = msgspec.convert(key, suite.AnswerKey)
            if lacking:
                keys |= _keys_from_data(suite, lacking)
        except (RagevalError, LookupError, TypeError, ValueError):
            return "the run holds too little to score its replies. Run the evals again"
        if isinstance(suite, OwnSystem):
            self._add_checks(info, suite)
        self.suites[info.name] = suite
        self.keys |= keys
        return None

    def _add_checks(self, info: SuiteInfo, suite: OwnSystem) -> None:
        """A criterion is only words, so the judge can decide it again. A function is not run."""
        judged = {n: words for n, words in info.checks.items() if words and suite.settings.judge}
        kept = [name for name in info.checks if name not in judged]
        suite.add_checks({name: Criterion(words) for name, words in judged.items()}, kept)
        self._kept[info.name] = [PREFIX + name for name in kept]
        for name in kept:
            why = "no judge is named" if info.checks[name] else "only pytest runs its function"
            self.notes.append(f"The stored values of {info.name}.{PREFIX}{name} are kept: {why}.")

    def _transcript(self, suite: Suite, record: Record) -> Transcript:
        if record.case not in self.keys:
            return Transcript(suite, None, record)
        name = record.case.rpartition("/")[2]
        return Transcript(suite, Case(name, self.keys[record.case], record.tags), record)


def _answered(record: Record) -> bool:
    whole = record.status != "error" or record.answer_key is not None
    replies = map(reply_from_json, record.exchanges)
    return whole and bool(record.exchanges) and not first_failure(replies)


def _keys_from_data(suite: Suite, records: list[Record]) -> dict[str, object]:
    """Format 1 stored no keys. The data gives them, if it still makes the very same prompts."""
    entries = {entry.id: entry for entry in draw_sample(suite).entries}
    keys = {}
    for record in records:
        entry = entries[record.case]
        dialogue = dialogue_of(entry, EstimatingTokenizer(), screened=False)
        replies = map(reply_from_json, record.exchanges)
        dialogue.catch_up(dict(zip(dialogue.waiting, replies, strict=False)))
        prompts = [exchange_json(*pair)["messages"] for pair in dialogue.exchanges]
        stored = [exchange["messages"] for exchange in record.exchanges]
        if record.suite == "conflict" and len(stored) == 3:
            del stored[1]  # Format 1 also asked the clean passage, which no score uses.
        if entry.unit.content != record.content or prompts != stored:
            raise LookupError(record.case)
        keys[record.case] = dialogue.result
    return keys
