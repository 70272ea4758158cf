"""The same results however the work is spread."""

import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict

import pytest

from pytest_rageval.cli import main

UNEVEN = "if a % 3 == 0 and form == 'bare': return '999'"


def by_case(result):
    return sorted(result.records, key=lambda record: record["case"])


def test_workers_and_hash_seeds_change_nothing(sums, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    serial = sums("--rageval-limit=60", special=UNEVEN, subprocess=True)
    alone = len(sums.calls())
    monkeypatch.setenv("PYTHONHASHSEED", "2")
    spread = sums("--rageval-limit=60", "-n3", special=UNEVEN, subprocess=True)
    assert by_case(spread) == by_case(serial)
    assert spread.summary == serial.summary

    calls = sums.calls()[alone:]
    assert max(Counter((form, a) for _, form, a in calls).values()) == 1
    workers_of_unit = defaultdict(set)
    for worker, _, a in calls:
        workers_of_unit[a].add(worker)
    assert {len(workers) for workers in workers_of_unit.values()} == {1}
    assert len({worker for worker, _, _ in calls}) == 3


def test_built_in_suites_are_the_same_in_every_process(project, monkeypatch):
    suites = ["grounding", "conflict", "latent_list", "mrcr", "idk", "coverage"]
    model = "def reply(messages): return messages[-1]['content'][-20:]"
    runs = []
    for hash_seed, workers in (("1", []), ("2", ["-n2"])):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        flags = ["--rageval-limit=2", "-k", "not audit", *workers]
        runs.append(project.run(*flags, suite=suites, model=model, subprocess=True))
    assert {record["suite"] for record in runs[0].records} == set(suites)
    assert by_case(runs[0]) == by_case(runs[1])
    assert runs[0].summary == runs[1].summary


@pytest.mark.parametrize("dist", ["load", "loadgroup"])
def test_a_dead_worker_names_its_case_and_fails_the_run(sums, dist):
    special = "if (form, a) == ('bare', 7): os._exit(1)"
    gate = "--rageval-gate=sums.hinted.accuracy>=0.5"
    result = sums("--rageval-limit=all", "-n2", f"--dist={dist}", gate, special=special)
    assert result.ret == 1
    assert len(result.records) == 200
    assert [r["case"] for r in result.records if r["status"] == "error"] == ["sums/7/bare"]
    assert "1 case had an error: sums/7/bare" in result.flat
    assert [call[1:] for call in sums.calls()].count(["bare", "7"]) == 1
    assert result.summary["gates"][0]["verdict"] == "fail"


def test_ordinary_tests_keep_their_grouping_beside_evals(sums, project):
    project.write(
        "evals/test_grouped.py",
        """
        import os, pytest
        @pytest.mark.xdist_group("one")
        @pytest.mark.parametrize("n", range(12))
        def test_grouped(n):
            print(os.getpid(), file=open("grouped.txt", "a"), flush=True)
        """,
    )
    result = sums("-n2", "--dist=loadgroup")
    assert "72 passed" in result.last_line
    assert len(set((project.path / "grouped.txt").read_text().split())) == 1


def test_auto_gives_evals_to_as_many_workers_as_fit(sums, project, monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_AUTO_NUM_WORKERS", "2")
    project.write(
        "conftest.py",
        "import os\nfrom pytest_rageval import models\nmodels.fitting_workers = lambda _: 1",
    )
    assert sums("-n", "auto", subprocess=True).ret == 0
    assert len({worker for worker, _, _ in sums.calls()}) == 1


def test_shards_merge_into_the_serial_run(sums, project, capsys):
    whole = sums("--rageval-limit=2", special=UNEVEN)
    shards = [
        sums("--rageval-limit=2", f"--rageval-shard={i}/3", special=UNEVEN) for i in (1, 2, 3)
    ]
    assert [(shard.ret, len(shard.records)) for shard in shards] == [(0, 2), (0, 2), (0, 0)]
    assert main(["merge", *(str(shard.folder) for shard in shards), "--out", "merged"]) == 0
    merged = json.loads((project.path / "merged" / "summary.json").read_text())
    assert merged["metrics"] == whole.summary["metrics"]


SERVER = """
import sys
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = get_execmodel("thread")
server = socketserver.bind_and_listen(("127.0.0.1", 0), socketserver.execmodel)
print("port", server.getsockname()[1], file=sys.stderr, flush=True)
socketserver.startserver(server, loop=False)
"""


@pytest.fixture
def machines(project, tmp_path):
    """Starts worker processes on loopback, each with its own copy of the project."""
    servers = []

    def start(name):
        folder = tmp_path / name
        shutil.copytree(project.path, folder, ignore=shutil.ignore_patterns("run*", "calls.txt"))
        server = subprocess.Popen(
            [sys.executable, "-c", SERVER],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        servers.append(server)
        port = server.stderr.readline().split()[1]
        return folder, f"--tx=socket=127.0.0.1:{port}//chdir={folder}"

    yield start
    for server in servers:
        server.kill()
        server.communicate()


def test_remote_workers_need_no_shared_disk(sums, machines):
    serial = sums("--rageval-limit=40", special=UNEVEN)
    (one, first), (other, second) = machines("one"), machines("other")
    remote = sums("--rageval-limit=40", "-d", first, second, special=UNEVEN, subprocess=True)
    assert remote.summary == serial.summary
    assert by_case(remote) == by_case(serial)
    assert (one / "calls.txt").exists()
    assert (other / "calls.txt").exists()


def test_a_remote_worker_with_other_settings_is_refused(sums, machines):
    sums("--rageval-limit=1")
    (_, first), (other, second) = machines("one"), machines("other")
    (other / "pyproject.toml").write_text("[tool.rageval]\ntemperature = 0.5\n")
    result = sums("-d", first, second, subprocess=True)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "differs from the others in its setting temperature" in result.text


OTHER_PROCESSOR = """
import os
from pytest_rageval.models.llama import library

if os.environ.get("PYTEST_XDIST_WORKER") == "gw1" or os.path.exists("elsewhere"):
    library.kernels = lambda: "CPU: NEON"
"""


@pytest.mark.real_model
def test_another_processor_is_named_between_runs_and_between_workers(
    project, tiny_model, monkeypatch
):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # This test may run in gw1 itself.

    def run(*args):
        flags = [f"--rageval-model={tiny_model}", "--rageval-no-cache", "-k", "empty"]
        return project.run(*flags, *args, suite="grounding", subprocess=True)

    project.write("conftest.py", OTHER_PROCESSOR)
    here = run("--rageval-limit=2")
    assert "The engine" not in here.flat
    assert "The engine differs between workers: kernels from" in run("-n2").flat
    project.write("elsewhere", "")
    there = run("--rageval-limit=2", f"--rageval-baseline={here.folder}")
    assert "ran differently from the baseline: kernels from" in there.flat
    assert "to CPU: NEON. That alone can move scores." in there.flat
