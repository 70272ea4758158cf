"""The manual's examples run, and its tables are complete."""

import argparse
import importlib
import re
import runpy
from pathlib import Path

import pytest

import pytest_rageval
from pytest_rageval.core.config import KEYS, load_settings
from pytest_rageval.plugin.options import _OPTIONS, _flag

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
FLAGS = set(map(_flag, _OPTIONS))


def page(name):
    [file] = (CHECKOUT / "docs").rglob(name)
    return file.read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def links(file):
    """Each link inside the checkout, as its path and its anchor."""
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", file.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        yield (file.parent / path).resolve() if path else file, anchor


def anchors(file):
    headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options_of(verb):
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"pytest_rageval.cli.{verb}").add_arguments(parser)
    return {"--set", *re.findall(r"--[a-z-]+", parser.format_usage())}


def write_files(project, text):
    """Saves each example that starts with its file's name."""
    for code in blocks(text, "(?:python|toml)"):
        if named := re.match(r"# (\S+\.\w+)\n", code):
            project.write(named[1], code)


def test_own_evals(project):
    write_files(project, page("own-evals.md"))
    model = """
        def reply(messages):
            lines = messages[0]["content"].splitlines()
            return "Paris." if len(lines) == 1 else lines[1 if len(lines) < 10 else 2]
    """
    result = project.run(model=model)
    assert {name: metric["value"] for name, metric in result.metrics.items()} == {
        "faq.accuracy": 0.5,
        "prices.brief.accuracy": 1,
        "prices.long.accuracy": 0,
        "prices.cost.accuracy": -1,
    }


def test_own_pipeline(project):
    write_files(project, page("own-pipeline.md"))
    project.write("questions.csv", blocks(page("own-pipeline.md"), "csv")[0])
    metrics = project.run("--rageval-data=pipeline=questions.csv").metrics
    assert metrics["pipeline.retrieval.hit_rate"]["value"] == 0.5
    assert metrics["pipeline.with_evidence.accuracy"]["value"] == 1
    assert metrics["pipeline.without_evidence.abstention"]["value"] == 1


def test_replaced_prompts(project):
    write_files(project, page("options.md"))
    flags = ["--rageval-set=prompts=prompts.toml", "--rageval-limit=1"]
    result = project.run(*flags, suite="grounding", model="reply = lambda _: 'REFUTED'")
    assert result.records[0]["exchanges"][0]["messages"][0]["content"].startswith("Sources:\n[1] ")


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_settings_load_and_links_lead_somewhere(file, tmp_path):
    from pytest_rageval.scoring.judge.settings import judging_of
    from pytest_rageval.suites.registry import find

    text = file.read_text(encoding="utf-8")
    for code in blocks(text, "toml"):
        if "[tool.rageval" in code:
            (tmp_path / "pyproject.toml").write_text(code, encoding="utf-8")
            settings = load_settings([tmp_path])
            judging_of(settings)  # raises for a bad table
            for suite in settings.suite_options.keys() - {"judging"}:
                assert find(suite, tmp_path)(settings).options
    for target, anchor in links(file):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_every_page_is_reached_from_the_readme():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


def test_every_public_name_is_listed():
    for name in pytest_rageval.__all__:
        assert getattr(pytest_rageval, name).__name__ == name
        assert f"`{name}" in page("api.md")


def test_the_tables_of_options_are_those_that_the_code_gives():
    filled = runpy.run_path(CHECKOUT / "docs" / "tables.py")["filled"]
    text = page("options.md")
    assert text == filled(text), "run python docs/tables.py"
    stale = text.replace("`conflict.max_tokens` | `128`", "`conflict.max_tokens` | `1`")
    assert stale != filled(stale) == text
    assert [key for key in KEYS if f"`{key}`" not in text and f"`{_flag(key)}" not in text] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_commands_use_real_options(file):
    text = file.read_text(encoding="utf-8")
    assert set(re.findall(r"--rageval-[a-z-]+", text)) <= FLAGS
    for verb, rest in re.findall(r"(?:^|`|\$ )rageval ([a-z]+)([^`#\n]*)", text, re.MULTILINE):
        assert set(re.findall(r"--[a-z-]+", rest)) <= options_of(verb), verb


def test_the_example_workflow_uses_actions_that_run_on_node_24():
    first = {"checkout": 5, "setup-python": 6, "cache": 5}
    first |= {"upload-artifact": 6, "download-artifact": 7}
    workflow = (CHECKOUT / "examples" / "github-actions.yml").read_text(encoding="utf-8")
    used = re.findall(r"actions/([\w-]+)\S*@v(\d+)", workflow)
    assert {name for name, _ in used} == set(first)
    assert all(int(version) >= first[name] for name, version in used)
