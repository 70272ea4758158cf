"""The models of a run by role. Each has the whole budget, so they may take turns on the card."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Literal

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Claim, Request
from pytest_rageval.core.settings import DEFAULT_JUDGE, Settings
from pytest_rageval.models import open_model
from pytest_rageval.models.base import Model
from pytest_rageval.models.cache import Replies
from pytest_rageval.models.entailment import EntailmentModel

Role = Literal["model", "judge"]
"""`model` is the one under test."""

_OF_ONE_MODEL = ("chat_template", "context", "enable_thinking", "gpu_layers", "temperature")


def judge_settings(settings: Settings) -> Settings:
    """Opens the judge on this machine and cache, with nothing that is said of another model."""
    if settings.judge is None:
        raise RagevalError("No judge is named. Add --rageval-judge default, or another model.")
    return replace(
        settings,
        **{key: getattr(Settings, key) for key in (*_OF_ONE_MODEL, "seed")},
        model=DEFAULT_JUDGE if settings.judge == "default" else settings.judge,
        model_version=settings.judge_version,
        endpoint_model=settings.judge_endpoint_model,
        api_key_env=settings.judge_api_key_env,
    )


def writer_settings(settings: Settings, spec: str) -> Settings:
    """Opens the question writer likewise. What the command line says of a model is said of it."""
    keys = {*_OF_ONE_MODEL, "model_version", "endpoint_model", "api_key_env"} - settings.from_flags
    return replace(
        settings,
        **{key: getattr(Settings, key) for key in keys if spec != settings.model},
        model=DEFAULT_JUDGE if spec == "default" else spec,
    )


class Roles:
    """Opens each role's model when it is first needed."""

    def __init__(
        self,
        settings: Settings,
        open_: Callable[[Settings], Model] = open_model,
        open_entailment: Callable[[Settings], EntailmentModel] = EntailmentModel,
    ) -> None:
        self.settings, self._open, self._open_entailment = settings, open_, open_entailment
        self.entailment: EntailmentModel | None = None
        """Once it is opened. It runs on the CPU."""
        self.opened: dict[Role, Model] = {}
        self.asked: set[Role] = set()

    def __getitem__(self, role: Role) -> Model:
        if role not in self.opened:
            settings = self.settings if role == "model" else judge_settings(self.settings)
            self._make_room(role, 0)  # a model's budget is what is free when it is opened
            self.opened[role] = self._open(settings)
            self.opened[role].make_room = partial(self._make_room, role)
        return self.opened[role]

    def stream(self, role: Role, requests: Sequence[Request]) -> Replies:
        return self.used(role).stream(requests)

    def used(self, role: Role) -> Model:
        """Notes that the run rests on its replies, even if an earlier run got them."""
        model = self[role]
        self.asked.add(role)
        return model

    def scoring(self, asked: Sequence[Request | Claim]) -> Replies:
        """Answers what scorers ask: claims by the entailment model, and requests by the judge."""
        claims = {at: each for at, each in enumerate(asked) if isinstance(each, Claim)}
        requests = {at: each for at, each in enumerate(asked) if isinstance(each, Request)}
        if claims:
            yield from _placed(self._reader().stream(list(claims.values())), list(claims))
        if requests:
            yield from _placed(self.stream("judge", list(requests.values())), list(requests))

    def _reader(self) -> EntailmentModel:
        self.entailment = self.entailment or self._open_entailment(self.settings)
        return self.entailment

    def _make_room(self, role: Role, spare: int) -> bool:
        others = (model for name, model in self.opened.items() if name != role)
        in_the_way = [model for model in others if model.card_bytes > max(0, spare)]
        for model in in_the_way:
            model.close()
        return bool(in_the_way)

    def info(self, role: Role | Literal["entailment"]) -> dict[str, Any]:
        return asdict((self._reader() if role == "entailment" else self[role]).info())

    def close(self) -> None:
        for model in self.opened.values():
            model.close()
        if self.entailment:
            self.entailment.close()


def _placed(replies: Replies, places: Sequence[int]) -> Replies:
    with closing(replies):
        yield from ((places[index], reply) for index, reply in replies)
