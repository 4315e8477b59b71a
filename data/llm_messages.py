"""What is speech in the messages of OpenAI, ShareGPT and their like."""

from collections.abc import Iterable, Mapping
from typing import Any

_UNSPOKEN_ROLES = {"system", "tool", "function", "function_call", "function_response", "observation", "ipython"}
_UNSPOKEN_PARTS = ("thinking", "reasoning", "reasoning_text", "summary_text", "tool_result")


def is_unspoken_role(role: str, *, in_llm_message: bool) -> bool:
    """Whether a role stands for a prompt, a notice or tool traffic. Elsewhere a developer is a person."""
    role = role.strip().lower()
    return role in _UNSPOKEN_ROLES or (in_llm_message and role == "developer")


def with_parts_joined(content: Any) -> Any:
    """The texts of a list of content parts, a line each, without images and tool calls. Anything else is unchanged."""
    if isinstance(content, str | bytes | Mapping) or not isinstance(content, Iterable):
        return content
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    if not all(isinstance(part, Mapping) for part in parts):
        return content
    texts = (part.get("text") or part.get("refusal") for part in parts if part.get("type") not in _UNSPOKEN_PARTS)
    return "\n".join(text for text in texts if isinstance(text, str))
