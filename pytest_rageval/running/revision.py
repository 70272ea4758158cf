"""Which state of the user's repository a run tested."""

import os
import subprocess
from pathlib import Path

from pytest_rageval.core.seeding import digest

# CI checks out a commit and no branch, and names the branch in one of these.
_BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BRANCH_NAME")


def revision(root: Path) -> dict[str, str | bool]:
    """`commit`, `branch`, and `edited` for uncommitted changes; nothing outside a repository."""
    if not (lines := _git(root, "status", "--porcelain=v2", "--branch", "-uno").splitlines()):
        return {}
    facts = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# branch."))
    commit, branch = facts["branch.oid"], facts["branch.head"]
    if branch == "(detached)":
        branch = next(filter(None, map(os.environ.get, _BRANCH_VARIABLES)), "")
    edited = any(not line.startswith("#") for line in lines)
    return {} if commit == "(initial)" else {"commit": commit, "branch": branch, "edited": edited}


def edits(root: Path) -> str:
    """Identifies the uncommitted changes to tracked files."""
    return digest(_git(root, "diff", "--no-ext-diff", "--full-index", "HEAD"))


def _git(root: Path, *words: str) -> str:
    command = ["git", "--no-optional-locks", *words]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")
