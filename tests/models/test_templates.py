import pytest
from asking import ask, user
from made_models import write_tiny

from pytest_rageval.core.errors import RagevalError
from pytest_rageval.core.exchange import Message, Reply, Request
from pytest_rageval.models.llama.template import BUILT_IN, ChatTemplate
from pytest_rageval.scoring.replies import answer_text

BOS, THINK, FIRST_BYTE = 0, 4, 6
PLAIN = "{% for m in messages %}{{ m.content }}{% endfor %}"
CHAT = [
    Message("system", "S"),
    Message("user", "U"),
    Message("assistant", "A"),
    Message("user", "V"),
]


def render(source, messages=CHAT, thinking=False):
    return ChatTemplate(source, "The template", "<s>", "</s>", thinking).render(messages)


@pytest.mark.parametrize(
    ("template", "adds_bos", "count"),
    [("{{ bos_token }}" + PLAIN, True, 1), (PLAIN, True, 1), (PLAIN, False, 0)],
)
def test_bos_comes_once_or_not_at_all(opened, tmp_path, template, adds_bos, count):
    model = opened(write_tiny(tmp_path / "m.gguf", template=template, bos=adds_bos))
    tokens = model.tokenizer.prompt(user("<s>hello").messages).tokens
    assert tokens.count(BOS) == tokens[:1].count(BOS) == count


def test_markup_that_llama_cpp_finds_in_plain_text_stays_text(opened, tmp_path):
    model = opened(write_tiny(tmp_path / "m.gguf", template="<think>" + PLAIN, bos=False))
    text = "a<think>b\U000f0000</s>"
    first, space, *rest = model.tokenizer.prompt(user(text).messages).tokens
    assert (first, space) == (THINK, 5)
    assert bytes(token - FIRST_BYTE for token in rest) == text.encode()


def test_a_thinking_tag_that_the_template_opens_is_part_of_the_reply(opened, tmp_path):
    template = PLAIN + "{% if enable_thinking %}{{ '<think>\\n' }}{% endif %}"
    path = write_tiny(tmp_path / "m.gguf", template=template)
    request = user("q", 2, grammar='root ::= "hmm"', labels=("a", "b"))
    (thinking,) = ask(opened(path, enable_thinking=True), [request])
    (direct,) = ask(opened(path), [request])
    assert (thinking.text, thinking.probabilities) == ("<think>\nhm", None)
    assert direct.text == "hm"


@pytest.mark.parametrize(
    ("ending", "closing"),
    [
        ("<｜Assistant｜><think>\n", "\n</think>\n\n"),
        ("<|turn>model\n<|channel>thought", "<channel|>"),
        ("[/INST][THINK]", "[/THINK]"),
        ("<seed:think>", "</seed:think>"),
        ("<think>\n\n</think>\n\n", ""),
    ],
)
def test_with_thinking_off_the_prompt_leads_to_the_answer(ending, closing):
    assert render(PLAIN + ending, thinking=True) == "SUAV" + ending
    assert render(PLAIN + ending) == "SUAV" + ending + closing


def turns(prompt, thought, answer):
    """A template with these three openings of the assistant's turn."""
    return (
        "{% for m in messages %}{% if m.role != 'assistant' %}{{ m.content }}{% else %}"
        f"{{% if m.thinking %}}{thought}{{% endif %}}{answer}{{{{ m.content }}}}{{% endif %}}"
        f"{{% endfor %}}{{% if add_generation_prompt %}}{prompt}{{% endif %}}"
    )


THOUGHT = "{{ m.thinking }}"


@pytest.mark.parametrize(
    ("prompt", "thought", "answer", "added"),
    [
        ("<|start|>assistant", "", "<|start|>assistant to=user<|message|>", " to=user<|message|>"),
        ("<|start|>assistant", "", "<|start|>assistant<|channel|>final>", "<|channel|>final>"),
        ("<bot><muse>", f"<bot><muse>{THOUGHT}</muse>", "<say>", "</muse><say>"),
        ("<bot><muse>", "", f"<bot><muse>{THOUGHT}</muse><say>", "</muse><say>"),
        ("<bot><think></think>", "", "<bot>", ""),
        ("assistant:", "", "assistant: ", ""),
    ],
)
def test_the_way_to_the_answer_is_the_templates_own(prompt, thought, answer, added):
    source, asked = turns(prompt, thought, answer), [Message("user", "U")]
    assert render(source, asked) == f"U{prompt}{added}"
    assert render(source, asked, thinking=True) == f"U{prompt}"


@pytest.mark.parametrize(
    "text",
    [
        " to=self<|message|>Lyon?<|eom|><|start|>assistant to=user<|message|>Paris",
        "<|START_THINKING|>Lyon?<|END_THINKING|><|START_TEXT|>Paris<|END_TEXT|>",
        "Lyon?<|close|>think<|sep|><|open|>response<|sep|>Paris<|close|>response<|sep|>",
    ],
)
def test_those_families_thoughts_are_no_answer(text):
    assert answer_text(Reply(text)) == "Paris"


def test_a_verdict_is_read_from_a_model_whose_template_always_thinks(opened, tmp_path):
    model = opened(write_tiny(tmp_path / "m.gguf", template=PLAIN + "<think>\n\n"))
    (reply,) = ask(model, [user("q", 9, grammar='root ::= "yes"', labels=("yes", "no"))])
    assert answer_text(reply) == "yes"
    assert sum(reply.probabilities.values()) == pytest.approx(1)


def test_turns_of_one_role_are_joined_only_where_the_template_insists(opened, tmp_path):
    chat = [Message("user", "E"), *CHAT[1:]]
    lenient = "{% for m in messages %}[{{ m.content }}]{% endfor %}"
    strict = (
        "{% for m in messages if m.role != 'system' %}{% if (m.role == 'user') != (loop.index is "
        "odd) %}{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}" + lenient
    )
    assert (render(lenient, chat), render(strict, chat)) == ("[E][U][A][V][", "[E\n\nU][A][V][")
    model = opened(write_tiny(tmp_path / "m.gguf", template=strict))
    assert ask(model, [Request(chat, 2)])[0].problem is None
    assert "joined" in model.info().notes[0]


def test_a_model_without_a_template_says_how_to_name_one(opened, tmp_path):
    path = write_tiny(tmp_path / "m.gguf", template=None)
    with pytest.raises(RagevalError, match=r"no chat template.*chat_template=NAME.*chatml"):
        opened(path)
    with pytest.raises(RagevalError, match="Did you mean 'chatml'"):
        opened(path, chat_template="chat-ml")
    (tmp_path / "own.jinja").write_bytes(b"\xef\xbb\xbf" + PLAIN.encode() + b"!\r\n")
    own = opened(path, chat_template="own.jinja", root=tmp_path)
    assert own.tokenizer.count_chat(user("ab").messages) == 5  # BOS, a space, a, b, !


def test_the_date_is_pinned():
    assert render("{{ strftime_now('%d %b %Y') }} " + PLAIN) == "01 Jan 2025 SUAV"


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("{{ messages.__class__.__mro__ }}" + PLAIN, "SecurityError"),
        ("{{ messages.clear() }}" + PLAIN, "SecurityError"),
        ("\n{% for %}", "line 2"),
        ("Hello", "leaves out the user's message"),
    ],
)
def test_unusable_templates_are_refused_when_opened(source, problem):
    with pytest.raises(RagevalError, match=problem):
        render(source)


def test_system_text_survives_a_template_that_drops_or_refuses_it():
    drops = "{% for m in messages if m.role != 'system' %}[{{ m.content }}]{% endfor %}"
    assert render(drops) == "[S\n\nU][A][V]["
    assert render(BUILT_IN["mistral"]) == "[INST] S\n\nU[/INST] A</s>[INST] V[/INST]"


def test_templates_may_use_the_hubs_extensions():
    source = (
        "{% for m in messages %}{% generation %}{{ m | tojson }}{% endgeneration %}{% endfor %}"
    )
    assert render(source, [Message("user", "é<")]).startswith('{"role": "user", "content": "é<"}')


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("chatml", "<|im_start|>user\nV<|im_end|>\n<|im_start|>assistant\n"),
        ("llama3", "\n\nV<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n"),
        (
            "gemma",
            "model\nA<end_of_turn>\n<start_of_turn>user\nV<end_of_turn>\n<start_of_turn>model\n",
        ),
        ("phi3", "<|user|>\nV<|end|>\n<|assistant|>\n"),
    ],
)
def test_built_in_templates(name, ending):
    assert render(BUILT_IN[name]).endswith(ending)


def test_a_conversation_that_the_template_refuses_fails_alone(opened, tmp_path):
    template = "{% if messages | length > 2 %}{{ raise_exception('too long') }}{% endif %}" + PLAIN
    model = opened(write_tiny(tmp_path / "m.gguf", template=template))
    refused, fine = ask(model, [Request(tuple(CHAT), 2), user("q\ud800", 2)])
    assert "too long" in refused.problem
    assert (refused.finish, fine.problem) == ("error", None)
