"""Chat templates. They come with downloaded files, so they run in a sandbox."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
import jinja2.sandbox

from pytest_rageval.core.errors import RagevalError, suggestion
from pytest_rageval.core.exchange import Message
from pytest_rageval.core.settings import Settings
from pytest_rageval.core.thoughts import THOUGHTS, ThoughtMarkers
from pytest_rageval.models.header import Header
from pytest_rageval.models.turns import JOINED_NOTE, NO_SYSTEM_NOTE, alternating, without_system

PINNED_DATE = datetime(2025, 1, 1)

_THOUGHT_KEYS = ("reasoning_content", "reasoning", "thinking")
"""Where templates look for a message's thought."""
_NO_SYSTEM = (
    "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
)
BUILT_IN = {
    "chatml": (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
        "<|im_start|>assistant\n"
    ),
    "llama3": (
        "{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
        "{{ m.content | trim }}<|eot_id|>{% endfor %}"
        "<|start_header_id|>assistant<|end_header_id|>\n\n"
    ),
    "gemma": _NO_SYSTEM
    + (
        "{% for m in messages %}<start_of_turn>{{ m.role | replace('assistant', 'model') }}\n"
        "{{ m.content | trim }}<end_of_turn>\n{% endfor %}<start_of_turn>model\n"
    ),
    "mistral": _NO_SYSTEM
    + (
        "{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }}[/INST]"
        "{% else %}{{ ' ' + m.content + eos_token }}{% endif %}{% endfor %}"
    ),
    "phi3": (
        "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}<|end|>\n{% endfor %}"
        "<|assistant|>\n"
    ),
}
_REMEDY = (
    "Name one with --rageval-set chat_template=NAME, where NAME is a Jinja file or one of "
    f"{', '.join(BUILT_IN)}."
)


class TemplateFailure(RagevalError):
    """The template does not accept these messages."""


class _Generation(jinja2.ext.Extension):
    """Passes over the tag that marks the assistant's text for training."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def template_source(header: Header, settings: Settings) -> tuple[str, str]:
    """The template's text, and where it is from."""
    name = settings.chat_template
    if name is None:
        source = header.metadata.get("tokenizer.chat_template")
        if not isinstance(source, str) or not source.strip():
            raise RagevalError(f"{header.parts[0]} has no chat template. {_REMEDY}")
        return BUILT_IN.get(source) or _as_on_hub(source), f"The chat template of {header.name}"
    if name in BUILT_IN:
        return BUILT_IN[name], f"The chat template {name}"
    for path in (settings.root / Path(name).expanduser(), Path(name)):
        try:
            return _as_on_hub(path.read_text(encoding="utf-8-sig")), f"The chat template {path}"
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            raise RagevalError(
                f"Cannot read the chat template {path} ({error}). It must be a UTF-8 Jinja file."
            ) from error
    raise RagevalError(
        f"chat_template '{name[:60]}' is neither a file nor a built-in template. "
        f"{suggestion(name, BUILT_IN)}"
    )


def _as_on_hub(source: str) -> str:
    """Template authors count on Jinja dropping a file's last newline."""
    return source.removesuffix("\n")


class ChatTemplate:
    def __init__(self, source: str, origin: str, bos: str, eos: str, thinking: bool) -> None:
        self.source = source
        self._origin = origin
        self._thinking = thinking
        self._joined = False
        self._variables = {"bos_token": bos, "eos_token": eos, "enable_thinking": thinking}
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            extensions=[jinja2.ext.loopcontrols, _Generation],
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(raise_exception=_refuse, strftime_now=PINNED_DATE.strftime)
        try:
            self._template = environment.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise RagevalError(
                f"{origin} is not valid Jinja (line {error.lineno}: {error.message}). {_REMEDY}"
            ) from error
        if "QUESTION-0" not in self._render([Message("user", "QUESTION-0")]):
            raise RagevalError(f"{origin} leaves out the user's message. {_REMEDY}")
        try:
            probe = self._render([Message("system", "RULES-0"), Message("user", "QUESTION-0")])
        except TemplateFailure:
            probe = ""
        self._has_system_role = "RULES-0" in probe
        self._way_to_answer = self._before_answer()

    @property
    def notes(self) -> list[str]:
        notes = [] if self._has_system_role else [NO_SYSTEM_NOTE]
        return [*notes, JOINED_NOTE] if self._joined else notes

    def render(self, messages: Sequence[Message]) -> str:
        if not self._has_system_role:
            messages = without_system(messages)
        try:
            text = self._render(messages)
        except TemplateFailure:
            text = self._render(alternating(messages))
            self._joined = True
        if self._thinking:
            return text
        # Some templates ignore enable_thinking, and stop where a thought would come.
        text += self._way_to_answer
        if thought := self._open_thought(text):
            space = text[len(text.rstrip()) :]
            text += f"{space}{thought.end}{space * 2}"
        return text

    def opening(self, text: str) -> str:
        """The start of a thought that the rendered text leaves open."""
        thought = self._open_thought(text)
        return text[text.rindex(thought.start) :] if thought else ""

    def _open_thought(self, text: str) -> ThoughtMarkers | None:
        ending = text.rstrip()
        known = (thought for thought in THOUGHTS if thought.start in self.source)
        return next((thought for thought in known if ending.endswith(thought.start)), None)

    def _before_answer(self) -> str:
        """What the template itself writes between its prompt and a finished reply's answer."""
        question = Message("user", "QUESTION-0")
        prompt = self._render([question]).rpartition(question.content)[2]
        for thought in ({}, dict.fromkeys(_THOUGHT_KEYS, "THOUGHT-0")):
            with suppress(TemplateFailure):
                reply = {"role": "assistant", "content": "ANSWER-0", **thought}
                whole = self._render([question], reply).rpartition(question.content)[2]
                start, answer, _ = whole.replace("THOUGHT-0", "").partition("ANSWER-0")
                if answer and start.startswith(prompt):
                    # A space alone belongs to the answer's first token.
                    return start[len(prompt) :] if start[len(prompt) :].strip() else ""
        return ""

    def _render(self, messages: Sequence[Message], *finished: dict[str, str]) -> str:
        try:
            return self._template.render(
                messages=[*({"role": m.role, "content": m.content} for m in messages), *finished],
                add_generation_prompt=not finished,
                tools=None,
                documents=None,
                **self._variables,
            )
        except Exception as error:  # a template can raise whatever Python can
            raise TemplateFailure(
                f"{self._origin} failed ({type(error).__name__}: {error}). {_REMEDY}"
            ) from error
