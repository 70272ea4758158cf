"""Collection: parametrizes marked tests, and turns the final selection into a plan."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pytest

from pytest_rageval.core.config import settings_json
from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.manifest import Manifest, Tests
from pytest_rageval.core.project import find_table, upwards
from pytest_rageval.core.records import unit_of
from pytest_rageval.core.seeding import digest
from pytest_rageval.core.settings import JUDGING_TABLE, Settings
from pytest_rageval.gates.baseline_file import baseline_units
from pytest_rageval.plugin import options
from pytest_rageval.plugin.candidates import (
    Candidate,
    by_candidate,
    candidate_of,
    function_of,
    model_of,
    name_of,
    tag_plain_tests,
)
from pytest_rageval.plugin.capture import uncaptured
from pytest_rageval.plugin.narrowing import deselects
from pytest_rageval.running.pipelines import pipeline_options
from pytest_rageval.running.plan import RunPlan, expected_record, in_batches
from pytest_rageval.running.revision import revision
from pytest_rageval.running.sample import Entry, Sample, draw_sample, suite_info
from pytest_rageval.scoring.checks import check_scorers
from pytest_rageval.suites import registry
from pytest_rageval.suites.base import Suite
from pytest_rageval.suites.own_system import OwnSystem

_PIPELINE_NOTE = "Answered by your pipeline with its own prompt, so our prompts make no difference."


class Selection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._samples: dict[str, Sample] = {}
        self._checked: dict[Suite, tuple[str, Mapping[str, object]]] = {}
        self._entries: dict[int, Entry] = {}
        self._evals: dict[pytest.Item, Entry | None] = {}
        self._collected: dict[Candidate, Counter[str]] = defaultdict(Counter)
        self._plain: set[str] = set()
        self._folders: set[Path] = set()
        self._plain_elsewhere = False
        self._error: RagevalError | None = None

    @cached_property
    def settings(self) -> Settings:
        return options.read_settings(self._config)

    @cached_property
    def _baseline_units(self) -> Mapping[str, Mapping[str, str]]:
        sent = getattr(self._config, "workerinput", {}).get("rageval_units")
        return baseline_units(self.settings) if sent is None else dict(sent)

    def parametrize(self, metafunc: pytest.Metafunc, marker: pytest.Mark) -> None:
        entries: Sequence[Entry] = ()
        try:
            # Kept for the end of collection, where it is one message and no traceback.
            if self._error is None:
                spec = _suite_spec(metafunc, marker)
                if not marker.kwargs.get("pipeline") and self._needs_pipeline(spec):
                    raise RagevalError(
                        f"{metafunc.definition.nodeid}: add pipeline= to the marker: a function "
                        "or a fixture's name."
                    )
                sample = self._sample(spec)
                self._add_checks(sample.suite, marker.kwargs.get("checks", {}), metafunc)
                entries = sample.entries
        except RagevalError as error:
            self._error = error
        if "case" in metafunc.fixturenames:
            metafunc.parametrize("case", [e.case for e in entries], ids=[e.label for e in entries])

    def _add_checks(self, suite: Suite, checks: Any, metafunc: pytest.Metafunc) -> None:
        test = metafunc.definition.nodeid
        try:
            given = {s.name: s.fingerprint for s in check_scorers(checks, self.settings)}
            if given and not isinstance(suite, OwnSystem):
                raise RagevalError("checks= is for the suites pipeline and logs. Remove it here.")
            if suite not in self._checked and isinstance(suite, OwnSystem):
                suite.add_checks(checks)
            first, known = self._checked.setdefault(suite, (test, given))
            if given != known:
                raise RagevalError(f"{first} runs {suite.name} with other checks. Give the same.")
        except RagevalError as error:
            raise RagevalError(f"{test}: {error}") from None

    def note_collected(self, items: Sequence[pytest.Item]) -> None:
        for item in items:
            self._folders.add(item.path.parent)
            if entry := self.entry_of(item):
                item.extra_keyword_matches.add(entry.suite.name)
            if entry or _is_plain(item):
                self._evals[item] = entry

    def count_collected(self) -> None:
        tag_plain_tests(self._evals)
        self._collected.clear()  # A plugin may call the hook that leads here again.
        for item, entry in self._evals.items():
            if not entry:
                self._plain.add(function_of(item))
            if entry or self._in_shard(item):
                self._collected[candidate_of(item, entry)][function_of(item)] += 1
            else:
                self._plain_elsewhere = True

    def unwanted(self, items: Sequence[pytest.Item]) -> list[pytest.Item]:
        """Plain evals that another shard runs; or, given `case`, every test but that case's."""
        try:
            case = self.settings.case
        except RagevalError:
            return []  # `check` reports it.
        if case is None:
            return [item for item in items if _is_plain(item) and not self._in_shard(item)]
        others = [item for item in items if not self._gives(item, case)]
        if len(others) == len(items):
            self._error = self._error or RagevalError(
                f"No test runs the case {case}. Give the data, seed and limit of its run."
            )
        return others

    def _gives(self, item: pytest.Item, case: str) -> bool:
        if entry := self.entry_of(item):
            return entry.id == case
        # A plain test's records are named after it.
        name = re.escape(name_of(item)).replace("/", "(?:/|%2F)")
        return _is_plain(item) and re.search(rf"[/ ]{name}(?:$|/| #)", case) is not None

    def restore_order(self, items: list[pytest.Item]) -> None:
        """Undoes a shuffle within each suite, since a unit's cases share their replies, and
        brings each candidate's tests together, since only one can have the card."""
        rank = {entry: number for number, entry in enumerate(self._entries.values())}
        turn = {candidate: number for number, candidate in enumerate(self._collected)}
        suites: dict[Suite, dict[int, tuple[int, ...]]] = {}
        for place, item in enumerate(items):
            if entry := self.entry_of(item):
                key = turn.get(candidate_of(item, entry), 0), rank[entry]
                suites.setdefault(entry.suite, {})[place] = key
        for keys in suites.values():
            _sort_in_place(items, keys)
        models = [candidate.model for candidate in turn]
        named = ((place, model_of(item)) for place, item in enumerate(items))
        _sort_in_place(items, {at: (models.index(m),) for at, m in named if m and m in models})

    def candidates(self, items: Sequence[pytest.Item]) -> dict[Candidate, list[pytest.Item]]:
        entries = {item: self.entry_of(item) for item in items}
        evals = {i: e for i, e in entries.items() if (not _is_skipped(i) if e else _is_plain(i))}
        return by_candidate(evals, list(self._collected))

    def settings_for(self, candidate: Candidate) -> Settings:
        settings = self.settings
        label = " ".join(filter(None, [settings.label, candidate.name])) or None
        model = settings.candidate.get(candidate.model, settings.model)
        return replace(settings, model=model, label=label)

    def parametrize_models(self, metafunc: pytest.Metafunc) -> None:
        with suppress(RagevalError):  # `check` reports it.
            if names := list(self.settings.candidate):
                metafunc.parametrize("rageval", names, indirect=True)

    def entry_of(self, item: pytest.Item) -> Entry | None:
        callspec = getattr(item, "callspec", None)
        return self._entries.get(id(callspec.params.get("case"))) if callspec else None

    @property
    def suites(self) -> dict[str, Suite]:
        return {sample.suite.name: sample.suite for sample in self._samples.values()}

    @property
    def has_evals(self) -> bool:
        """Whether any was collected, selected or not."""
        return bool(self._evals)

    def check(self) -> None:
        """Raises what collection found wrong."""
        if self._error:
            raise self._error
        settings = self.settings
        skipped = self._config.stash.get(options.SKIPPED_FILES, [])
        for folder in sorted({*self._folders, *(path.parent for path in skipped)}):
            file, _ = find_table(upwards(folder))
            if file and not file.parent.samefile(settings.root):
                raise RagevalError(
                    f"The evals in {folder} have their settings in {file}, but this run is that of "
                    f"{settings.root}. Run them on their own: `pytest {folder}`."
                )
        collected = self.suites.keys()
        known = {*registry.registered(), *collected}
        for what, names in (
            ("The data setting", settings.data),
            ("A table of settings", settings.suite_options.keys() - {JUDGING_TABLE}),
            (f"{settings.prompts}", settings.prompt_texts),
        ):
            for name in names:
                if name not in known and not self._is_own_suite(name):
                    raise RagevalError(
                        f"{what} names the unknown suite '{name}'. {suggestion(name, known)}"
                    )
        for name in {*settings.suite_options, *settings.prompt_texts} - collected:
            if name in registry.registered():
                registry.find(name, settings.root)(settings)

    def plan(
        self,
        candidate: Candidate,
        items: Sequence[pytest.Item],
        collection: Sequence[pytest.Item],
        first_batch: int,
        follows: bool,
    ) -> RunPlan:
        """The plan for one candidate's evals, without its models."""
        selected: dict[Entry, pytest.Item] = {}
        for item in items:
            if entry := self.entry_of(item):
                if entry in selected:
                    raise RagevalError(
                        f"{selected[entry].nodeid} and {item.nodeid} run the same case. A run "
                        f"takes the suite {entry.suite.name} once: remove or deselect one test."
                    )
                selected[entry] = item
        plain = {item.nodeid: function_of(item) for item in items if _is_plain(item)}
        piped = {
            entry.suite
            for entry, item in selected.items()
            if not entry.suite.needs_pipeline and pipeline_of(item)
        }
        lost = self._lost(collection)
        selectable = re.fullmatch(r"[\w.+-]+", candidate.name)
        manifest = Manifest(
            version=version("pytest-rageval"),
            started=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            state="running",
            model={},
            seed=self.settings.seed,
            settings=settings_json(self.settings_for(candidate)),
            selection={
                "keyword": self._config.option.keyword,
                "markers": self._config.option.markexpr,
                "shard": list(self.settings.shard) if self.settings.shard else None,
                **({"follows": True} if follows else {}),
                **({"candidate": candidate.name} if candidate.name else {}),
            },
            revision=revision(self.settings.root),
            arguments=[
                *options.rerun_arguments(self._config),
                *(["-k", " and ".join(filter(None, candidate))] if selectable else ()),
            ],
            suites=[
                replace(
                    suite_info(
                        sample,
                        selected,
                        set(filter(None, lost.values())),
                        [_PIPELINE_NOTE] if sample.suite in piped else [],
                    ),
                    own_suite=":" in spec,
                )
                for spec, sample in self._samples.items()
            ],
        )
        at_once = pipeline_options(self.settings).concurrency
        batches = in_batches(selected, lambda entry: at_once if pipeline_of(selected[entry]) else 1)
        index = {item: number for number, item in enumerate(collection)}
        expected = {
            selected[entry].nodeid: expected_record(entry, number, function_of(selected[entry]))
            for number, batch in enumerate(batches, first_batch)
            for entry in batch
        }
        running = Counter([*plain.values(), *(each.function for each in expected.values())])
        own = {candidate_of(item, self.entry_of(item)) for item in items}
        own |= set() if follows else {Candidate(candidate.model)}
        collected = sum((n for each, n in self._collected.items() if each in own), Counter[str]())
        skipped = [path.name for path in self._config.stash.get(options.SKIPPED_FILES, [])]
        # A variant that is skipped takes nothing from another that runs the same function.
        skipping = {
            function_of(item)
            for item, entry in lost.items()
            if candidate_of(item, entry) in own or function_of(item) not in running
        }
        tests = Tests(
            skipped=sorted({*skipping, *skipped}),
            elsewhere=options.evals_elsewhere(self._config),
            incomplete=dict(collected - running + Counter(skipped)),
            plain=sorted({*self._plain, *skipped}),
            uncollected=self._config.stash.get(options.UNCOLLECTED, []),
        )
        return RunPlan(
            replace(manifest, tests=tests),
            expected=expected,
            batches=[[index[selected[entry]] for entry in batch] for batch in batches],
            plain=plain,
            open_metrics=bool(plain) or self._plain_elsewhere or follows,
            follows=follows,
            own_suites={s.suite.name: spec for spec, s in self._samples.items() if ":" in spec},
        )

    def _lost(self, collection: Sequence[pytest.Item]) -> dict[pytest.Item, Entry | None]:
        """The evals that will not run, though the command line did not leave them out."""
        present, picked = set(collection), deselects(self._config) or self.settings.case
        return {
            item: entry
            for item, entry in self._evals.items()
            if (_is_skipped(item) if item in present else not picked)
            and (entry or self._in_shard(item))
        }

    def _sample(self, spec: str) -> Sample:
        if spec not in self._samples:
            suite = registry.open_suite(spec, self.settings)
            taken = registry.registered()
            if suite.name in self.suites or (spec != suite.name and suite.name in taken):
                raise RagevalError(f"The name '{suite.name}' of {spec} is taken. Choose another.")
            wanted = dict(self._baseline_units.get(suite.name, {}))
            # Only a baseline may have brought the case into its run.
            if self.settings.case and self.settings.case.startswith(f"{suite.name}/"):
                wanted.setdefault(unit_of(self.settings.case), "")
            with uncaptured(self._config):
                self._samples[spec] = sample = draw_sample(suite, wanted)
            self._entries |= {id(entry.case): entry for entry in sample.entries}
        return self._samples[spec]

    def _needs_pipeline(self, spec: str) -> bool:
        return getattr(registry.find(spec, self.settings.root), "needs_pipeline", False)

    def _is_own_suite(self, name: str) -> bool:
        """A user's suite need not be collected in every run; a near miss of ours is a typo."""
        from_flag = any(key.startswith(f"{name}.") for key in self.settings.from_flags)
        near_ours = suggestion(name, registry.registered()).startswith("Did you mean")
        return not (from_flag or near_ours or name in self.settings.data)

    def _in_shard(self, item: pytest.Item) -> bool:
        try:
            share, shares = self.settings.shard or (1, 1)
        except RagevalError:
            return True  # `check` reports it.
        return shares == 1 or int(digest(name_of(item)), 16) % shares == share - 1


def _sort_in_place(items: list[pytest.Item], keys: Mapping[int, tuple[int, ...]]) -> None:
    """Sorts the items at these places among themselves."""
    ordered = [items[place] for place in sorted(keys, key=keys.__getitem__)]
    for place, item in zip(keys, ordered, strict=True):
        items[place] = item


def pipeline_of(item: pytest.Item) -> Any:
    marker = item.get_closest_marker("rageval")
    return marker.kwargs.get("pipeline") if marker else None


def _suite_spec(metafunc: pytest.Metafunc, marker: pytest.Mark) -> str:
    test = metafunc.definition.nodeid
    if len(marker.args) != 1 or not isinstance(marker.args[0], str):
        raise RagevalError(f'{test}: name one suite, as in @pytest.mark.rageval("grounding").')
    if unknown := sorted(set(marker.kwargs) - {"pipeline", "checks"}):
        raise RagevalError(
            f"{test}: the marker has no '{unknown[0]}'; it takes only pipeline= and checks=."
        )
    if not {"case", "rageval"} <= set(metafunc.fixturenames):
        raise RagevalError(f"{test}: a marked test takes the arguments `case` and `rageval`.")
    return marker.args[0]


def _is_plain(item: pytest.Item) -> bool:
    return "rageval" in getattr(item, "fixturenames", ()) and not item.get_closest_marker("rageval")


def _is_skipped(item: pytest.Item) -> bool:
    """Skips that are certain now. The tracker learns of the others when they happen."""
    for mark in item.iter_markers():
        if mark.name == "skip":
            return True
        if mark.name == "skipif":
            conditions = [*mark.args, mark.kwargs.get("condition")]
            if any(condition is True for condition in conditions):
                return True
    return False
