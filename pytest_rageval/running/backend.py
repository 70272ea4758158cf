"""What answers the cases of one run or candidate: its models and its pipelines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_rageval.core.manifest import identity
from pytest_rageval.core.settings import STARTER_MODEL, Settings
from pytest_rageval.models import fits_card
from pytest_rageval.models.base import Model
from pytest_rageval.models.entailment import EntailmentModel
from pytest_rageval.models.roles import Roles
from pytest_rageval.running.plan import RunPlan
from pytest_rageval.running.runner import Runner
from pytest_rageval.running.sample import Entry, judged_by
from pytest_rageval.running.stopwatch import Stopwatch
from pytest_rageval.suites.base import Suite


class Backend:
    def __init__(
        self,
        settings: Settings,
        open_model: Callable[[Settings], Model],
        open_entailment: Callable[[Settings], EntailmentModel],
        *,
        timed: bool = False,
    ) -> None:
        # In a batch, a reply has no time of its own.
        self._settings = replace(settings, slots=settings.slots or 1) if timed else settings
        self._timed = timed
        self._models_told: dict[str, Any] = {}
        self.runner = Runner(
            Roles(self._settings, open_model, open_entailment), Stopwatch() if timed else None
        )
        self._pipelines = self.runner.pipelines
        self._slots = settings.slots
        self._noted: list[str] = []

    def prepare(
        self,
        plan: RunPlan,
        batches: Mapping[int, Sequence[Entry]],
        piped: Mapping[int, Sequence[Entry]],
        pipelines: Mapping[Suite, Any],
        suites: Mapping[str, Suite],
        run: str,
    ) -> RunPlan:
        """Opens and checks the models that are sure to be needed, and names them in the plan."""
        roles = self.runner.roles
        names = [self._pipelines.check(pipeline, suite) for suite, pipeline in pipelines.items()]
        infos = [judged_by(r, suites[r.name], roles) for r in plan.manifest.suites]
        self.runner.expect(
            batches,
            piped,
            {info.name for info in infos if info.judging or (info.scorers and roles.entailment)},
        )
        model: dict[str, Any] = {}
        if names:
            model = {"name": ", ".join(dict.fromkeys(names)), "kind": "pipeline"}
        named, unused = "model" in self._settings.from_flags, None
        if "model" in roles.opened:
            model = roles.info("model")
        elif (named or self._settings.model != STARTER_MODEL) and (plan.plain or pipelines):
            plan, model = replace(plan, without_model=model), roles.info("model")
        elif named and plan.expected:
            unused = self._settings.model
        if self._timed and model.get("kind") == "gguf":
            model["fits_card"] = fits_card(self._settings)
        judge = roles.info("judge") if "judge" in roles.opened else {}
        manifest = replace(plan.manifest, model=model, judge=judge, suites=infos)
        if roles.entailment:
            manifest = replace(manifest, entailment=roles.info("entailment"))
        self._pipelines.model = identity(model) if "model" in roles.opened else None
        notes = [*manifest.notes, *self.runner.journal.start(manifest, run)]
        if pipelines and self._slots and self._pipelines.options.concurrency == 1:
            notes.append(
                "`slots` is for the model, and the pipeline got one question at a time. If it can "
                f"take more, add --rageval-set pipeline.concurrency={max(2, self._slots)}."
            )
        return replace(plan, manifest=replace(manifest, unused_model=unused, notes=notes))

    def new_notes(self) -> list[str]:
        """What there is to say of the pipelines, and was not said at the last call."""
        every = [*self._pipelines.notes, *self._pipelines.cache.warnings]
        notes, self._noted = [note for note in every if note not in self._noted], every
        return notes

    def news_of_models(self) -> dict[str, Any]:
        """By role, the models that have been asked, if that has changed since the last call."""
        roles = self.runner.roles
        if self.runner.batch_done or len(roles.asked) > len(self._models_told):
            asked: dict[str, Any] = {role: roles.info(role) for role in roles.asked}
            if asked != self._models_told:
                self._models_told = asked
                return asked
        return {}

    def close(self) -> None:
        self.runner.close()
        self._pipelines.caller.close()
