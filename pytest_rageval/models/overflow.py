"""The reply to a prompt that does not fit."""

from pytest_rageval.core.exchange import Reply
from pytest_rageval.core.settings import THOUGHT_TOKENS


def overflow_reply(prompt_tokens: int, max_tokens: int, context: int, exact: bool = True) -> Reply:
    about = "" if exact else "about "
    thinking = ". Set a lower extra_reply_tokens" if max_tokens > THOUGHT_TOKENS else ""
    return Reply(
        "",
        finish="overflow",
        problem=(
            f"a prompt of {about}{prompt_tokens} tokens and a reply of up to {max_tokens} "
            f"do not fit the context of {context} tokens{thinking}"
        ),
        prompt_tokens=prompt_tokens if exact else None,
    )
