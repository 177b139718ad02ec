"""Counting tokens. Loading the vocabulary costs time and memory, so call these off the event loop."""

import functools
import threading
from typing import TYPE_CHECKING, NamedTuple

from sythoria_tui.domain.patterns import lazy_re

if TYPE_CHECKING:
    from tiktoken import Encoding

_CHUNK = 8192  # tiktoken is quadratic in a long run of one character, and panics on a very long one
_CL100K_PIECES = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]"
    r"|\s+(?!\S)|\s"
)
_NUMBER = lazy_re(r"[0-9]{2,}")
_EXTRA_PER_WIDE_CHARACTER = 0.7
_loading = threading.Lock()


class Size(NamedTuple):
    tokens: int
    worst: int  # for a tokenizer that spells out digits and knows little beyond English


def count(text: str) -> int:
    with _loading:
        encode = _encoding().encode_ordinary
    return sum(len(encode(text[start : start + _CHUNK])) for start in range(0, len(text), _CHUNK))


def measure(text: str) -> Size:
    tokens = count(text)
    spelled_out = sum(len(number) * 2 // 3 for number in _NUMBER.findall(text))
    wide = (byte_length(text) - len(text)) // 2
    return Size(tokens, tokens + spelled_out + int(min(wide, tokens) * _EXTRA_PER_WIDE_CHARACTER))


def byte_length(text: str) -> int:
    """No tokenizer gives more tokens than this, so a text that fits by its bytes need not be counted."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def within(text: str, tokens: int) -> bool:
    return byte_length(text) <= tokens or count(text) <= tokens


@functools.cache
def _encoding() -> "Encoding":
    import binascii
    import gzip
    from importlib.resources import files

    from tiktoken import Encoding

    packed = files(__package__).joinpath("vocabulary/cl100k_base.tiktoken.gz").read_bytes()
    ranks = {
        binascii.a2b_base64(token): int(rank) for token, rank in map(bytes.split, gzip.decompress(packed).splitlines())
    }
    return Encoding("cl100k_base", pat_str=_CL100K_PIECES, mergeable_ranks=ranks, special_tokens={})
