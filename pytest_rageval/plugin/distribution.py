"""Hooks of the xdist controller. It collects nothing, so workers send it their plan."""

from __future__ import annotations

import json
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from pytest_rageval.plugin import options
from pytest_rageval.plugin.endings import interrupted_by_sigterm
from pytest_rageval.plugin.scheduler import BatchScheduler, Switch

if TYPE_CHECKING:
    from pytest_rageval.plugin.reporting import Reporting
    from pytest_rageval.running.plan import RunPlan

# Each machine has its own paths and hardware; every other setting must agree.
_LOCAL_KEYS = frozenset(
    (
        "baseline",
        "cache_dir",
        "candidate",
        "chat_template",
        "data",
        "entailment",
        "judge",
        "model",
        "out",
        "prompts",
        "threads",
        "vram",
    )
)
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Distribution:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._specs: Sequence[Any] = ()
        self._channels: list[Any] = []
        self._messages: dict[str, tuple[str, str]] = {}
        self._first: Mapping[str, RunPlan] | None = None
        self._without_evals = False
        self._reporting: Reporting | None = None
        self._while_evals_run = ExitStack()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: Sequence[Any]) -> None:
        self._specs = specs

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # A channel of our own works for remote workers too, and keeps its order with xdist's.
        channel, name = node.gateway.newchannel(), node.gateway.id
        channel.setcallback(lambda message: self._messages.update({name: message}))
        self._channels.append(channel)
        machine = _machine(node.gateway.spec)
        node.workerinput.update(
            rageval_channel=channel,
            rageval_units=self._baseline_units,
            rageval_peers=max(1, sum(_machine(spec) == machine for spec in self._specs)),
            rageval_auto=self._config.stash.get(options.AUTO_WORKERS, False),
        )

    @pytest.hookimpl(optionalhook=True, wrapper=True)
    def pytest_xdist_make_scheduler(self) -> Generator[None, Any, Any]:
        self._switch = Switch((yield))
        return self._switch

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        kind, text = self._messages.pop(node.gateway.id, ("none", ""))
        if kind == "error":
            raise options.usage_error(json.loads(text))
        if kind == "none" and self._first is None:
            self._without_evals = True
            return
        from pytest_rageval.running.plan import plans_from_text

        plans = plans_from_text(text) if kind == "plan" else None
        if plans is None or self._without_evals:
            raise options.usage_error(
                "Only some workers found evals. Install pytest-rageval and the evals on each."
            )
        if self._first is None:
            self._start(plans)
        elif differing := _difference(self._first, plans):
            raise options.usage_error(
                f"The worker {node.gateway.id} differs from the others in its {differing}. "
                "Give every machine the same model, data and settings."
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._session = session
        try:
            with self._while_evals_run:
                return (yield)
        finally:
            if self._reporting:
                self._reporting.finish()

    @cached_property
    def _baseline_units(self) -> Mapping[str, Mapping[str, str]]:
        """A worker may be on a machine that does not have the baseline."""
        if not options.is_gated(self._config):
            return {}
        from pytest_rageval.core.errors import RagevalError
        from pytest_rageval.gates.baseline_file import baseline_units

        try:
            return baseline_units(options.read_settings(self._config))
        except RagevalError:
            return {}  # A worker that finds evals reports it.

    def _start(self, plans: Mapping[str, RunPlan]) -> None:
        from pytest_rageval.plugin.reporting import Reporting
        from pytest_rageval.running.plan import joined

        if self._config.getoption("dist") == "each":
            raise options.usage_error("--dist each would record every case twice. Leave it out.")
        with options.usage_errors():
            reporting = Reporting(self._session, options.settings_of(self._config), plans)
        self._first, self._reporting = plans, reporting
        self._while_evals_run.enter_context(interrupted_by_sigterm())
        auto = self._config.stash.get(options.AUTO_WORKERS, False)
        plan = joined(plans)
        scheduler = BatchScheduler(
            self._config, len(self._specs), plan, plan.workers if auto else len(self._specs)
        )
        self._switch.to(scheduler)
        reporting.stop = scheduler.stop


def _machine(spec: Any) -> str:
    address = str(spec.ssh or spec.socket or "localhost")
    host = address.rpartition("@")[2] if spec.ssh else address.rpartition(":")[0] or address
    return "localhost" if host in _THIS_MACHINE else host


def _difference(first: Mapping[str, RunPlan], other: Mapping[str, RunPlan]) -> str | None:
    from pytest_rageval.core.manifest import identity

    def aspects(plan: RunPlan) -> dict[str, Any]:
        manifest = plan.manifest
        return {
            "release of pytest-rageval": manifest.version,
            "model": identity(manifest.model),
            "judge": identity(manifest.judge),
            "entailment model": identity(manifest.entailment),
            **{f"setting {k}": v for k, v in manifest.settings.items() if k not in _LOCAL_KEYS},
            "data": [suite.data_hash for suite in manifest.suites],
            "prompts": [(suite.prompt_hash, suite.options) for suite in manifest.suites],
        }

    if list(first) != list(other):
        return "candidates"
    pairs = [(aspects(first[name]), aspects(other[name])) for name in first]
    return next(
        (key for ours, theirs in pairs for key in ours if ours[key] != theirs.get(key)), None
    )
