"""An xdist scheduler that hands out whole batches, so that no prefix is computed in two workers."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_rageval.running.plan import RunPlan


class Switch:
    """Stands in for xdist's own scheduler until evals turn up, which is after it is made."""

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler

    def to(self, scheduler: BatchScheduler) -> None:
        for node in self._scheduler.nodes:
            scheduler.add_node(node)
        self._scheduler = scheduler

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scheduler, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._scheduler)


class BatchScheduler:
    def __init__(self, config: pytest.Config, nodes: int, plan: RunPlan, model_nodes: int) -> None:
        self._config = config
        self._plan = plan
        self._expected_nodes = nodes
        self._most_model_nodes = model_nodes
        self._model_nodes: set[Any] = set()
        self._pending: dict[Any, deque[Sequence[int]]] = {}
        self._ready: set[Any] = set()
        self._evals: deque[Sequence[int]] = deque()
        self._others: deque[Sequence[int]] = deque()
        self._eval_indices: set[int] = set()
        self.collection: Sequence[str] | None = None

    @property
    def nodes(self) -> list[Any]:
        return list(self._pending)

    @property
    def collection_is_completed(self) -> bool:
        return len(self._ready) >= self._expected_nodes

    @property
    def tests_finished(self) -> bool:
        # A worker holds its last test back until it is told to shut down.
        return (
            self.collection_is_completed
            and not (self._evals or self._others)
            and all(self._held(node) < 2 for node in self._pending)
        )

    @property
    def has_pending(self) -> bool:
        return any(self._pending.values())

    def add_node(self, node: Any) -> None:
        self._pending[node] = deque()

    def add_node_collection(
        self, node: Any, collection: Sequence[str], groups: Sequence[str | None] | None = None
    ) -> None:
        if self.collection is None:
            self.collection = list(collection)
            self._cut(self.collection, groups)
        elif list(collection) != self.collection:
            raise pytest.UsageError(
                f"rageval: the worker {node.gateway.id} collected other tests than the rest. "
                "Make parameters and their order the same in every process."
            )
        self._ready.add(node)

    def schedule(self) -> None:
        # One batch each first, so that a short run is spread too.
        for enough in (1, 2):
            for node in self.nodes:
                self._top_up(node, enough)

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        held = self._pending[node]
        held[0] = [index for index in held[0] if index != item_index]
        if not held[0]:
            held.popleft()
        self._top_up(node)

    def mark_test_pending(self, item: str) -> None:
        assert self.collection is not None
        self._put_back([self.collection.index(item)])
        self.schedule()

    def remove_pending_tests_from_node(self, node: Any, indices: Sequence[int]) -> None:
        raise NotImplementedError("this scheduler never steals work")

    def remove_node(self, node: Any) -> str | None:
        """Names the test that the node died in. It is not run again; the rest are."""
        held = self._pending.pop(node)
        self._model_nodes.discard(node)
        if not held:
            return None
        assert self.collection is not None
        crashed, held[0] = held[0][0], held[0][1:]
        for batch in reversed(held):
            self._put_back(batch)
        self.schedule()
        return self.collection[crashed]

    def stop(self, reason: str) -> None:
        """Hands out no more evals; batches under way are finished."""
        self._evals.clear()

    def _held(self, node: Any) -> int:
        return sum(map(len, self._pending[node]))

    def _put_back(self, batch: Sequence[int]) -> None:
        if batch:
            (self._evals if batch[0] in self._eval_indices else self._others).appendleft(batch)

    def _top_up(self, node: Any, enough: int = 2) -> None:
        if node not in self._ready or not self.collection_is_completed:
            return
        while not node.shutting_down and self._held(node) < enough:
            may_load = node in self._model_nodes or len(self._model_nodes) < self._most_model_nodes
            if self._evals and may_load:
                self._model_nodes.add(node)
                batch = self._evals.popleft()
            elif self._others:
                batch = self._others.popleft()
            else:
                node.shutdown()
                return
            self._pending[node].append(batch)
            node.send_runtest_some(list(batch))

    def _cut(self, collection: Sequence[str], groups: Sequence[str | None] | None) -> None:
        """Evals go by the plan's batches; other tests as --dist would group them."""
        self._evals.extend(self._plan.batches)
        self._eval_indices = {index for batch in self._plan.batches for index in batch}
        dist = self._config.getoption("dist")
        together: dict[str, list[int]] = {}
        for index, nodeid in enumerate(collection):
            if index not in self._eval_indices:
                key = _scope(dist, nodeid, groups[index] if groups else None)
                together.setdefault(key, []).append(index)
        for indices in together.values():
            asks_model = any(collection[index] in self._plan.plain for index in indices)
            (self._evals if asks_model else self._others).append(indices)
            self._eval_indices.update(indices if asks_model else ())


def _scope(dist: str, nodeid: str, group: str | None) -> str:
    if dist == "loadfile":
        return nodeid.partition("::")[0]
    if dist == "loadscope":
        return nodeid.partition("[")[0].rpartition("::")[0]
    if dist == "loadgroup" and nodeid.rfind("@") > nodeid.rfind("]"):
        return nodeid.rpartition("@")[2]  # As xdist before 3.9 names a group.
    return group or nodeid
