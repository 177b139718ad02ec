"""Making outside text harmless."""

import re
from collections.abc import Iterable, Sequence

from sythoria_tui.domain.patterns import lazy_re

LARGEST_MESSAGE = 4_000_000  # characters
_SURROGATE = lazy_re("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = lazy_re(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\))")
_CONTROL = lazy_re("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
HIDDEN_KEY = "[key removed]"
STAND_IN = "\ufffd"
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))
_SHORTEST_SECRET = 8
# What people give a server that wants no key. Hiding it would hide ordinary words.
_PLACEHOLDER = lazy_re(
    r"(?:(?:sk|api|key|token|my|your|openai|local|not?|none|is|here|goes|needed|required|used|unused|necessary|empty"
    r"|dummy|fake|placeholder|change|me|any|anything|something|whatever|lm|studio|ollama|llama|cpp|vllm|ai|abc123"
    r"|model|server|default|example|ignored|lemonade|x{3,}+|0{3,}+|1{3,}+)[-_. ]?){1,8}",
    re.IGNORECASE,
)


def encodable(text: str) -> str:
    """The text without lone surrogates, which neither a database nor a request can carry."""
    try:
        if not text.isascii():
            text.encode()  # far quicker than a search
    except UnicodeEncodeError:
        return _SURROGATE.sub(STAND_IN, text)
    return text


def printable(text: str) -> str:
    """The text with nothing that a terminal would obey. Newlines and tabs stay."""
    return text if text.isprintable() else visible_controls(_ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n"))


def visible_controls(text: str) -> str:
    """The text with each control character drawn, for when nothing may be hidden, as in a consent dialog."""
    return text if text.isprintable() else _CONTROL.sub(_picture, text)


def _picture(control: re.Match[str]) -> str:
    code = ord(control[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def one_line(text: str, width: int = 80) -> str:
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def real_keys(secrets: Iterable[str]) -> list[str]:
    """Those that are no placeholder, the longest first, since one may hold another."""
    keys = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET and not _PLACEHOLDER.fullmatch(secret))
    return sorted(keys, key=len, reverse=True)


def redacted(text: str, secrets: Iterable[str]) -> str:
    for key in real_keys(secrets):
        text = text.replace(key, HIDDEN_KEY)
    return text


def continued(shown: str, piece: str) -> str:
    """A command's output after one more piece. One that starts with a carriage return replaces the unfinished line."""
    return shown[: shown.rfind("\n") + 1] + piece[1:] if piece.startswith("\r") else shown + piece


def command_words(text: str) -> list[str]:
    """The first words of what looks like a command, in lower case and without the colon or slash."""
    text = text.strip()
    return text[1:200].lower().split() if text[:1] in (":", "/") and text[1:2].isalpha() else []


def compact_number(number: int) -> str:
    """950, 27.1k or 1.0M."""
    if number < 1000:
        return str(number)
    return f"{number / 1000:.1f}k" if number < 999_950 else f"{number / 1_000_000:.1f}M"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def numbered(lines: Iterable[str], first: int) -> list[str]:
    """A file's lines as the model gets them."""
    return [f"{number}\t{line}" for number, line in enumerate(lines, first)]


def page_note(first: int, last: int, total: int) -> str:
    """What closes a read that holds only these lines."""
    return f"[Lines {first}-{last} of {total}" + (
        f". Go on with offset={last + 1}.]" if last < total else ": the end.]"
    )


def age(seconds: float) -> str:
    return next((f"{counted(int(seconds // size), unit)} ago" for unit, size in _UNITS if seconds >= size), "just now")


def first_few(items: Sequence[str], most: int) -> list[str]:
    """So many of them, and then the number of the rest."""
    return [*items[:most], *[f"and {len(items) - most:,} more"] * (len(items) > most)]


def duration(seconds: float) -> str:
    """8s, 2m05s or 1h10m."""
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def fence_for(text: str) -> str:
    """A Markdown fence that nothing in the text can close."""
    return "`" * max((len(run) + 1 for run in re.findall("```+", text)), default=3)
