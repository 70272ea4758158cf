"""examples/support_bot, with a scripted judge."""

import shutil
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_bot"
JUDGE = """
def reply(messages):
    prompt = messages[-1]["content"]
    if prompt.startswith("Criterion:"):
        return "Yes" if "Thank you" in prompt else "No"
    return "No" if "refusal?" in prompt or "Never" in prompt else "Yes"
"""


def test_it_is_short_and_each_gate_works(project):
    texts = [(EXAMPLE / name).read_text() for name in ("test_support.py", "pyproject.toml")]
    assert sum(len(text.splitlines()) for text in texts) < 40
    shutil.copytree(EXAMPLE, project.path, dirs_exist_ok=True)
    project.write("grader.py", JUDGE)

    def run():
        # The test's own verdict must not depend on how busy the machine is.
        result = project.run("--rageval-judge=python:grader:reply")
        verdicts = {gate["metric"]: gate["verdict"] for gate in result.summary["gates"]}
        assert verdicts.pop("pipeline.latency.p95") in ("pass", "fail")
        assert result.metrics["pipeline.latency.p95"]["n"] == 8
        return list(verdicts.values()), result.summary["problems"]

    assert run() == (["pass"] * 3, [])
    bot = project.path / "bot.py"
    bot.write_text(bot.read_text().replace('f"Thank you for asking. {page}"', '"Never. " * 30'))
    verdicts, [problem] = run()
    assert verdicts == ["fail"] * 3 and "refund" in problem
