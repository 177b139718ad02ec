"""The one filter that keeps secrets from a model. It hides the values that we know, and text in a secret's shape."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal
from urllib.parse import quote, unquote

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import HIDDEN_KEY, encodable, real_keys

Span = tuple[int, int]
_SHORTEST, _SHORTEST_IN_URL = 8, 5
_LONGEST_WORD = 15
_LONGEST_NAME = 80
_MOST_IN_A_TABLE = 20_000  # characters of known values. A table is the fastest, but takes 512 bytes for each
_SEAM = 16_384  # more than any shape spans
_LONGEST_REMEMBERED = 1_200_000
_LONGEST_RESCANNED = 200  # a longer value is not searched again for each name in it, or the time would be squared


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# What a name says.

_SECRET_WORD = lazy_re(r"\w*(?:secret|token|passw(?:or)?d|passphrase|(?:api|access|private)key)|pass|pat|pwd")
_MAYBE_SECRET = _words("key keys auth authorization credential credentials creds salt secrets tokens passwords")
_SECRET_KEYS = _words("api access secret private master encryption signing")  # before "key"
_PLAIN_KEYS = _words("public pub publishable primary foreign sort partition cache idempotency gpg object host site")
_ABOUT_A_SECRET = _words(  # as the last word
    """url uri endpoint host path file dir sock name names id ids arn type kind header field label prefix pattern regex
    re format method algorithm alg mode provider backend store command cmd env var user username email domain ttl expiry
    lifetime timeout length size count limit version commit sha rev ref fingerprint checksum digest message error"""
)
_PIECE = lazy_re(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


@lru_cache(maxsize=4096)
def secrecy(name: str) -> Literal["sure", "maybe", ""]:
    """Whether a variable or entry of this name holds a secret."""
    words = [word.lower() for word in _PIECE.findall(name) if not word.isdigit()]
    if not words or words[-1] in _ABOUT_A_SECRET or words in (["pwd"], ["public", "key", "token"]):
        return ""
    before = words[-2] if len(words) > 1 else ""
    if _SECRET_WORD.fullmatch(words[-1]) or (words[-1] == "key" and before in _SECRET_KEYS):
        return "sure"
    if words[-1] == "key" and (before in _PLAIN_KEYS or name == "key"):
        return ""
    return "maybe" if any(word in _MAYBE_SECRET or _SECRET_WORD.fullmatch(word) for word in words) else ""


# What a value looks like.

_FILLERS = _words(
    """a an the my our some any no not none is in for of to me it this top super very long random secure insecure strong
    secret key api access token password passwd pass pw jwt auth app db user admin root dev development local test tests
    testing prod production default value string django sk abc foo bar required needed only do use valid invalid new"""
)
_ASKS_TO_BE_REPLACED = lazy_re(
    r"(?<![a-z])(?:your|example|sample|dummy|fake|mock|placeholder|change|replace|insert|todo|redacted)|xxxx|\*\*\*|\.\.\.",
    re.IGNORECASE,
)
_NOT_LITERAL = lazy_re(
    r"\$[A-Za-z_]\w*(?:/.*)?|\$[\d.,]+\D*|[<{\[(`].*[>}\])`].*|[<{]\w+|.*\$[({].*|%\(?\w+[)%]\w?|\w+://.*"
)
_PATH = lazy_re(r"[~.]{0,2}/[\w.-]+/|[A-Za-z]:\\")
_CODE = lazy_re(r"[A-Za-z_]++(?:[\w.]*+[(\[].*|(?:\??\.[A-Za-z_]++)++!?)|[A-Z]++(?:_[A-Z]++)++")
_LONG_WORD = lazy_re(r"[A-Za-z][a-z]+(?:tions?|ity|ities|ments?|ness|ing|ally|ics|ble|ive)")
_HEX = lazy_re(r"[0-9a-f]+|[0-9A-F]+")


def _looks_random(value: str) -> bool:
    """Names change between small letters, capitals and digits far less often than keys and passwords do."""
    value = value[:_LONGEST_RESCANNED]
    changes = len(_PIECE.findall(value)) - len(re.findall(r"[A-Za-z\d]+", value))
    if not re.search(r"\d", value):
        return changes >= max(8, len(value) / 3)
    has_symbol = re.search(r"[!@#$%^&*]", value) and re.search("[A-Za-z]{2}", value) and " " not in value
    return changes >= min(max(4, len(value) / 6), 6) or bool(has_symbol)


def _is_ordinary(value: str) -> bool:
    """A word or two, a number, or what people write where a secret is still to go."""
    if _looks_random(value):
        return False
    if _PATH.match(value) or (len(value) <= _LONGEST_WORD and re.fullmatch(r"[\d.,_-]+[a-z]?", value)):
        return True
    longest = _LONGEST_WORD + 5 * bool(_LONG_WORD.fullmatch(value))
    if len(value) <= longest and all(word.isalpha() for word in re.split(r"[ ._-]", value)):
        is_choppy = len(_PIECE.findall(value)) > max(1, len(value) / 3)
        return not is_choppy and not re.search(r"[b-df-hj-np-tv-xz]{5}", " ".join(_PIECE.findall(value)).lower())
    words = (word.lower() for word in _PIECE.findall(value) if word not in "1234567890")
    return bool(_ASKS_TO_BE_REPLACED.search(value)) or (value.isascii() and _FILLERS.issuperset(words))


def _is_secret(name: str, value: str, *, is_setting: bool) -> bool:
    """Only in a setting does the name alone decide. In code and prose the value must look random too."""
    if len(value) < _SHORTEST or not (kind := secrecy(name)) or _NOT_LITERAL.fullmatch(value) or HIDDEN_KEY in value:
        return False
    if is_setting and kind == "sure":
        return not _is_ordinary(value)
    return _looks_random(value) and " " not in value


# Shapes. Each is tried only where one of its signs stands, so that text without any costs one pass.


@dataclass(eq=False)
class _Shape:
    """`needs` must match within `reach` of the sign. One search for it rules out all the signs before that place."""

    spans: Callable[[str, int], Iterable[Span]]
    needs: str
    reach: int

    @cached_property
    def needed(self) -> re.Pattern[str]:
        return re.compile(self.needs)


_TOKENS = {
    "ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ gsk_ sbp_ shpat_ dop_v1_ lin_api_": r"[A-Za-z0-9]{30,}",
    "github_pat_ glpat- sk-ant- sk-proj- sk-or- GOCSPX- dckr_pat_ hvs. ya29. pypi-AgE AGE-SECRET-KEY-": r"[\w-]{20,}",
    "sk_live_ sk_test_ rk_live_ whsec_": r"[A-Za-z0-9]{16,}",
    "xoxb- xoxp- xoxa- xoxr- xoxs- xapp-": r"\d[\w-]{10,}",
    "sk- xai-": r"(?=[A-Za-z_-]{0,60}+\d)(?=[\w-]{0,40}?[A-Za-z0-9]{20})[\w-]+",
    "AKIA ASIA": r"[A-Z0-9]{16}(?!\w)",
    "AIza": r"[\w-]{35}(?![\w-])",
    "SG.": r"[\w-]{22}\.[\w-]{43}",
    "eyJ": r"[\w-]{8,500}+\.eyJ[\w-]{8,8000}+\.[\w-]{8,}",
    "hooks.slack.com/services/": r"T\w+/B\w+/\w{20,}",
}
_USER = lazy_re(
    r"://(?:(?P<token>[\w-]{16,255})(?::x-oauth-basic|:)?|[^\s/:\"'<>]{0,255}+:(?P<password>[^\s/\"'<>]{1,1024}))@"
)
_CREDENTIAL = lazy_re(r"\w+ ([\w.~+/-]{16,}=*)")
_KEY_HEADER = lazy_re(r"PRIVATE KEY(?: BLOCK)?-----(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): .{0,80})*")
_BASE64 = r"[A-Za-z0-9+/]"
_KEY_LINE = lazy_re(  # after a line break, real or escaped, and whatever diff or grep puts before a line
    rf"[\\\"',+ ]{{0,8}}(?:\r?\n|\\r|\\n| ){{1,4}}"
    rf"(?:|\S{{0,200}}[:-]| {{0,8}}\d+\t|[\w.-]{{1,60}} +\|)[ \t\"'>#-]{{0,40}}+\+?"
    rf"({_BASE64}{{40,}}+=*|{_BASE64}++=*(?=[^\n]{{0,6}}\n?[^\n]{{0,200}}?-----END))(?=[\s\\\"']|\Z)"
)
_QUOTED = r"""\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){0,8192}+)\\?"|'(?P<single>[^'\n]{0,8192}+)'"""
_ASSIGNED = lazy_re(
    r"""(?P<name>[\w-]{1,60}+)(?:\\?["']\]?)?"""
    r"""(?P<sign>[ \t]{0,40}+(?:=>|:=|=|:)[ \t]{0,40}+|[ \t]{1,8}+(?=\S{0,12}\d)|>(?=[^\s<]{8,200}+</))"""
    rf"""(?=\S{{{_SHORTEST}}}|["'])(?:{_QUOTED}|(?P<bare>[^\s"'`\\]{{1,8192}}+))"""
)
_YAML_VALUE = lazy_re(r"[A-Za-z]++[\d-][\w-]*")
_LOGIN = lazy_re(r""" -(?:u|-user) ["']?[\w.@+-]{1,80}+:([^\s"']{8,200})""")
_NAME_END = lazy_re(r"[\w-]*")
_END_OF_BARE = lazy_re(r"[,;&<>)}\]]")


def _token(sign: str, rest: str) -> _Shape:
    """At a word's start. The sign comes first in the pattern, so that a search can leap to it."""
    sign = re.escape(sign)

    def spans(text: str, start: int) -> Iterable[Span]:
        found = shape.needed.match(text, start)
        return [(found.end() if "xxxxxx" in found[0].lower() else start, found.end())] if found else ()

    shape = _Shape(spans, rf"(?a){sign}(?:(?<![A-Za-z0-9]{sign})|(?<=\\[nt]{sign})){rest}", 0)
    return shape


def _in_url(text: str, start: int) -> Iterable[Span]:
    if not (found := _USER.match(text, start)):
        return ()
    if found["token"]:
        return [found.span("token")] * _looks_random(found["token"])
    password = found["password"]
    is_plain = len(password) < _SHORTEST_IN_URL or _NOT_LITERAL.fullmatch(password) or _CODE.fullmatch(password)
    return () if (is_plain and not _looks_random(password)) or _is_ordinary(password) else [found.span("password")]


def _in_header(text: str, start: int) -> Iterable[Span]:
    found = _CREDENTIAL.match(text, start)
    return [found.span(1)] if found and _looks_random(found[1]) else ()


def _in_option(text: str, start: int) -> Iterable[Span]:
    """As curl takes a password."""
    found = _LOGIN.match(text, start)
    return [found.span(1)] if found and _is_secret("password", found[1], is_setting=False) else ()


def _private_key(text: str, start: int) -> Iterator[Span]:
    found = _KEY_HEADER.match(text, start) if "BEGIN " in text[max(0, start - 24) : start] else None
    is_first = True
    while found and (found := _KEY_LINE.match(text, found.end())):
        if is_first and len(found[1]) < 40:
            return
        is_first = False
        yield found.span(1)


def _is_code(value: str, written: str, is_setting: bool) -> bool:
    """Of a value without quotes: a call, an attribute, a type or an argument."""
    is_name = value.rstrip("(").replace(".", "_").isidentifier()
    if not is_setting and is_name and re.search("Key|Token|Secret|Password", value):
        return True
    if _CODE.fullmatch(value) or (is_name and written.endswith((",", ")"))):
        return not _looks_random(re.split(r"[(\[]", value)[0])
    return False


def _assigned(text: str, start: int) -> Iterable[Span]:
    """The value after the name in which the sign stands. A span of no length says how far the text is plain."""
    if not (found := _ASSIGNED.match(text, start)):
        return ()
    before = _NAME_END.match(text[max(0, start - _LONGEST_NAME) : start][::-1])
    name = (before[0][::-1] if before else "") + found["name"]
    if not secrecy(name):
        return ()
    form = found.lastgroup or "bare"
    is_long = len(value := found[form]) > _LONGEST_RESCANNED
    size = (_secret_part.__wrapped__ if is_long else _secret_part)(name, found["sign"], value, form == "bare")
    if size > 0:
        return [(found.start(form), found.start(form) + size)]
    return [(found.end(), found.end())] * (-size > _LONGEST_RESCANNED)


@lru_cache(maxsize=4096)  # logs and code repeat themselves
def _secret_part(name: str, sign: str, written: str, is_bare: bool) -> int:
    """The length of the secret at the start of what is written. Negative for a value that is none."""
    is_yaml = sign == ": " and is_bare and _YAML_VALUE.fullmatch(written)  # as in a compose file's environment
    is_setting = bool(sign == "=" or is_yaml) and name.removeprefix("n").isupper()  # the n of an escaped line break
    value = written
    if is_bare:
        value = value.rstrip(",;)") if is_setting else _END_OF_BARE.split(value, 1)[0]
        if _is_code(value, written, is_setting):
            return 0
    is_secret = _is_secret(name, value, is_setting=is_setting) and not (sign.isspace() and _HEX.fullmatch(value))
    return len(value) if is_secret else -len(value)


# Short words count only where they end, or each PASSED of a test run would need a look.
_IN_NAMES = [
    *_words("secret token passw passphrase authorization credential creds"),
    *(word + end for word in _words("pass key keys auth salt pwd _pat") for end in ("=", ":", " ", *"\t_-\"'\\12")),
]
_NAMED = _Shape(_assigned, r"[=:>\d]", 110)
_SHAPES: dict[str, _Shape] = {
    **{form(word): _NAMED for word in _IN_NAMES for form in (str.lower, str.upper, str.capitalize)},
    **{sign: _token(sign, rest) for signs, rest in _TOKENS.items() for sign in signs.split()},
    "://": _Shape(_in_url, "@", 1300),
    **dict.fromkeys(("Bearer ", "bearer ", "Basic ", "basic "), _Shape(_in_header, r" [\w.~+/-]{16}", 7)),
    **dict.fromkeys((" -u ", " --user "), _Shape(_in_option, ":", 90)),
    "PRIVATE KEY": _Shape(_private_key, "-----", 20),
}
# These two patterns read far before they fail.
_SHAPES["eyJ"] = replace(_SHAPES["eyJ"], needs=r"\.eyJ", reach=503)
_SHAPES["sk-"] = replace(_SHAPES["sk-"], needs=r"\d", reach=63)


class _Finder:
    """Of the signs of shapes and of known values, in one pass."""

    def __init__(self, known: tuple[str, ...]) -> None:
        from ahocorasick_rs import AhoCorasick, Implementation

        kind = Implementation.DFA if sum(map(len, known)) < _MOST_IN_A_TABLE else None
        self._automaton = AhoCorasick([*_SHAPES, *known], store_patterns=False, implementation=kind)
        self.passed = ""  # the last long text, as it left the filter

    def find(self, text: str) -> tuple[list[Span], list[Span]]:
        """The known values, and what has a shape."""
        known, shaped, shapes = list[Span](), list[Span](), [*_SHAPES.values()]
        signs, token_to = len(shapes), 0
        plain_to = dict.fromkeys(shapes, 0)  # so far the text needs no further look for each
        needed_at = dict.fromkeys(shapes, -1)
        for index, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            if index >= signs:
                known.append((start, end))
            elif start >= plain_to[shape := shapes[index]] and start >= token_to:
                if needed_at[shape] < start:
                    needed = shape.needed.search(text, start)
                    needed_at[shape] = needed.start() if needed else len(text) + shape.reach
                    plain_to[shape] = needed_at[shape] - shape.reach
                for span in shape.spans(text, start) if start >= plain_to[shape] else ():
                    shaped.append(span)
                    plain_to[_NAMED] = max(plain_to[_NAMED], span[1])
                    token_to = token_to if shape is _NAMED else max(token_to, span[1])
        return known, shaped


_finder = lru_cache(maxsize=4)(_Finder)


@dataclass(frozen=True)
class Secrets:
    keys: frozenset[str] = frozenset()  # of providers. They also stay out of a command's environment and the store
    values: frozenset[str] = frozenset()  # the user's others

    def hidden(self, text: str) -> str:
        """The text with a mark in place of each secret. Its lines stay as they are.

        A command's output comes here when it is captured, and again with its notes as a result. Unless more values
        are known by then, only its end needs another look.
        """
        finder = _finder(self._known)
        passed = finder.passed
        if passed and text.startswith(passed) and not self.spans(text[len(passed) - _SEAM :]):
            return text
        pieces, at = [], 0
        for start, end in self.spans(text):
            pieces.append(text[at:start])
            at = end
        text = HIDDEN_KEY.join([*pieces, text[at:]])
        if 2 * _SEAM < len(text) < _LONGEST_REMEMBERED:
            finder.passed = text
        return text

    def spans(self, text: str) -> list[Span]:
        """Where the secrets are, in order. Those that overlap count as one."""
        text = encodable(text)
        known, shaped = _finder(self._known).find(text)
        found = known + shaped + _repeats(text, {text[start:end] for start, end in shaped}.difference(self._known))
        merged: list[Span] = []
        for start, end in sorted(found):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            elif start < end:
                merged.append((start, end))
        return merged

    def unfinished(self, text: str) -> int:
        """How much of the end of a stream may be the start of a known value."""
        known = self._known
        for size in range(min(len(text), max(map(len, known), default=0)), 0, -1):
            at = bisect_left(known, end := text[-size:])
            if at < len(known) and known[at].startswith(end):
                return size
        return 0

    @cached_property
    def _known(self) -> tuple[str, ...]:
        return _listed(self.keys, self.values)


def _repeats(text: str, values: set[str]) -> list[Span]:
    """What has a secret's shape in one place is that secret in all the others."""
    if not (wanted := [value for value in values if len(value) >= _SHORTEST and not _is_ordinary(value)]):
        return []
    from ahocorasick_rs import AhoCorasick, MatchKind

    finder = AhoCorasick(wanted, MatchKind.LeftmostLongest, store_patterns=False)
    return [(start, end) for _, start, end in finder.find_matches_as_indexes(text)]


@lru_cache(maxsize=8)
def _listed(keys: frozenset[str], values: frozenset[str]) -> tuple[str, ...]:
    lines = (line for secret in (*real_keys(keys), *values) for line in encodable(secret).splitlines())
    return tuple(sorted({line for line in lines if len(line) >= _SHORTEST and line not in HIDDEN_KEY}))


def values_of(entries: Iterable[tuple[str, str]]) -> set[str]:
    """The secrets among variables or a file's entries, each also as a URL or JSON would spell it."""
    found, plain = set(), set()
    for name, value in entries:
        value = encodable(value).strip()
        if "\n" not in value and _is_secret(name, value, is_setting=True):
            found.add(value)
        elif not secrecy(name):
            plain.add(value)
        found.update(value[start:end] for start, end in Secrets().spans(value))
    spellings = (
        spelling
        for value in found
        if value not in plain or _looks_random(value)  # a development password is often the database's name
        for spelling in (value, quote(value, safe=""), unquote(value), value.replace("\\", "\\\\").replace('"', '\\"'))
    )
    return {each for each in spellings if len(each) >= _SHORTEST and not _is_ordinary(each)}
