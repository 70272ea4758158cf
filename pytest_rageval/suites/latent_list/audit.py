"""What readers of part of a program, and shortcuts, score on Latent List."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from pytest_rageval.suites.audit import READERS, Audit, Oracle, by_oracle, views
from pytest_rageval.suites.latent_list.generator import Structure
from pytest_rageval.suites.latent_list.program import START, Operation, Program, run
from pytest_rageval.suites.latent_list.scoring import best_constant, blind_scores, score

_PEERS = 50
_ONE_OPERATION = "With one relevant operation, whoever sees that line has seen the program."


def audit(structures: Mapping[str, Structure], seed: int) -> Audit:
    """Each complexity is a task. Oracles know the first and the last line, and spot all filler."""
    tasks: defaultdict[str, list[Program]] = defaultdict(list)
    for structure in structures.values():
        tasks[_task(structure.program)].append(structure.program)
    return Audit(
        by_oracle(
            _scores(structure, unit, seed, tasks[_task(structure.program)])
            for unit, structure in structures.items()
        ),
        chance={
            task: fmean(blind_scores(program)["chance_guess"] for program in programs)
            for task, programs in tasks.items()
        },
        inherent={
            ("complexity_1", reader): _ONE_OPERATION for reader in (*READERS, "last_operation")
        },
        notes=["Chance is far above 0 because a number near the truth earns most of the point."],
    )


def _task(program: Program) -> str:
    return f"complexity_{len(program.operations)}"


def _scores(
    structure: Structure, unit: str, seed: int, peers: Sequence[Program]
) -> dict[Oracle, float]:
    program, task = structure.program, _task(structure.program)
    scores = {
        Oracle(task, "no_operations"): _knowing(program, ()),
        Oracle(task, "last_operation"): _knowing(program, program.operations[-1:]),
        Oracle(task, "constant"): _constant(program, peers),
    }
    for view in views(seed, unit):
        seen = itertools.compress(program.operations, map(view.sees, structure.positions))
        scores[Oracle(task, view.reader, view.fraction)] = _knowing(program, seen)
    return scores


def _knowing(program: Program, operations: Iterable[Operation]) -> float:
    """The score of running only these operations, passing over any that raises."""
    values = list(START)
    for operation in operations:
        after = run([operation], values)
        values = values if after is None else after
    return score(program.view.of(values), program.answer)


def _constant(program: Program, peers: Sequence[Program]) -> float:
    """The score of the best constant answer to the other programs with this kind of view."""
    others = [p.answer for p in peers if p is not program and p.view.name == program.view.name]
    return score(best_constant(others[:_PEERS]), program.answer) if others else 0.0
