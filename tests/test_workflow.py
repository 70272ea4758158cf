"""The example workflow's comment, against a stand-in for GitHub's command."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

WORKFLOW = yaml.safe_load((Path(__file__).parents[1] / "examples/github-actions.yml").read_text())
GH = """#!/bin/bash
if [ "$2" = --paginate ]; then jq -r "$5" comments.json; else echo "$4 $5 $7" >> sent.txt; fi
"""
MARK = "<!-- rageval -->"
OTHERS = [("someone", f"{MARK} mine"), ("github-actions[bot]", "Coverage is up.")]


def test_only_a_job_that_runs_no_project_code_may_write():
    assert WORKFLOW["permissions"] == {"contents": "read"}
    assert [name for name, job in WORKFLOW["jobs"].items() if "permissions" in job] == ["comment"]
    steps = WORKFLOW["jobs"]["comment"]["steps"]
    assert not any("checkout" in s.get("uses", "") or "${{" in s.get("run", "") for s in steps)


@pytest.mark.skipif(not (shutil.which("bash") and shutil.which("jq")), reason="needs bash and jq")
@pytest.mark.parametrize(
    ("comments", "summary", "sent", "said"),
    [
        (OTHERS, "$(touch obeyed) `id`\n", "POST repos/o/r/issues/7/comments", "$(touch obeyed)"),
        (OTHERS, "a line\n" * 20_000, "POST repos/o/r/issues/7/comments", "The rest is"),
        (
            [*OTHERS, ("github-actions[bot]", MARK)],
            None,
            "PATCH repos/o/r/issues/comments/2",
            "no summary",
        ),
    ],
    ids=["first", "long", "again"],
)
def test_one_comment_is_posted_and_then_updated(tmp_path, comments, summary, sent, said):
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    listed = [{"id": n, "user": {"login": who}, "body": b} for n, (who, b) in enumerate(comments)]
    (tmp_path / "comments.json").write_text(json.dumps(listed))
    if summary:
        (tmp_path / "run").mkdir()
        (tmp_path / "run/summary.md").write_text(summary)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "GITHUB_REPOSITORY": "o/r", "NUMBER": "7", "RESULT": "failure"}
    script = WORKFLOW["jobs"]["comment"]["steps"][-1]["run"]
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=env, check=True)
    body = (tmp_path / "comment.md").read_text()
    assert (tmp_path / "sent.txt").read_text() == f"{sent} body=@comment.md\n"
    assert body.startswith(MARK) and "**failure**" in body and said in body and len(body) < 65_536
    assert not (tmp_path / "obeyed").exists()
