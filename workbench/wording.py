"""How values read, the same in commands, comparisons and the app."""

from typing import Any


def setting_text(value: Any) -> str:
    """A setting's value. One that is unset must not pass for the text "none", as `env` takes."""
    if isinstance(value, list | tuple):
        return "+".join(map(setting_text, value)) or "none"
    if isinstance(value, float):
        return f"{value:g}"
    if value is None:
        return "unset"
    return str(value).lower() if isinstance(value, bool) else str(value)


def counted(number: int, noun: str = "run") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
