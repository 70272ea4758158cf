"""Our dependencies do not disturb a user's own application."""

import subprocess
import sys


def test_requests_imports_without_a_warning_beside_our_chardet():
    command = [sys.executable, "-W", "error", "-c", "import chardet, requests"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
