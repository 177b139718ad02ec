"""Finding the `@path` mentions in a message, and the paths of images that were pasted into it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.files.paths import LONGEST_PATH

_CJK = "\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef"  # written without spaces, so a mention may touch it
_WRAPPERS = "'\"‘“*<"
_CODE = r"""
      ^[ \t]{0,8} (?P<fence>`{3,80}+|~{3,80}+) (?![^\n`]*+`) (?s:.*?) (?:^[ \t]{0,8}(?P=fence)|\Z)
    | `[^`\n]*+`
"""
_LINES = lazy_re(r"[:\#]L?(\d{1,9})(?::\d{1,9})?(?:[-–]L?(\d{1,9})(?::\d{1,9})?)?")  # columns are passed over
_MENTION = lazy_re(
    rf"""{_CODE}
    | @ (?<![^\s(\[{{,;:{_WRAPPERS}{_CJK}]@)
      (?: ["“] (?P<quoted>[^"“”\n]++) ["”] (?P<place>{_LINES.pattern})? | (?P<bare>[^\s@"] (?:\\[ ]|(?![,;]@)\S)*+) )
    """,
    re.MULTILINE | re.VERBOSE,
)
IMAGE_SUFFIX = lazy_re(r"\.(?:png|jpe?g|gif|webp|bmp|tiff?|avif|heic)(?![A-Za-z0-9_/-]|\.\w)", re.IGNORECASE)
_IMAGE_END = lazy_re(rf"{_CODE} | (?P<suffix>{IMAGE_SUFFIX.pattern})", re.MULTILINE | re.VERBOSE | re.IGNORECASE)
_PATH_START = lazy_re(rf"""(?<![^\s'"‘“(:{_CJK}])(?:file://|~/|\.{{0,2}}/(?!/)|[A-Za-z]:[\\/](?!/))""")
_LONGEST_PASTED, _STARTS_TRIED = 1024, 3
_PUNCTUATION = ".,;:!?)]}>'\"`’”…。，、；：！？）」"
_PLACE = lazy_re(rf"(?:{_LINES.pattern}|['’]s)$")
_UP_TO_CJK = lazy_re(rf".*\.[A-Za-z0-9]{{1,8}}(?=[{_CJK}])")
_EXTENSION = lazy_re(
    r"\.(?:[a-z][a-z0-9]{0,2}|json[cl]?|yaml|toml|html|java|lock|scss|conf|ipynb|swift|scala|dart|proto|jpeg|webp)$",
    re.IGNORECASE,
)


class Mention(NamedTuple):
    readings: tuple[str, ...]  # the path that it may mean: as typed, then with less and less of the sentence's end
    form: Literal["bare", "quoted", "wrapped", "pasted"] = (
        "bare"  # wrapped in quotes or stars, it is often a string in code
    )

    @property
    def name(self) -> str:
        return self.readings[-1]

    def lines_of(self, reading: str) -> tuple[int, int] | None:
        """The first and last line that follow this reading, as in `:10-20` or `#L10`."""
        found = _LINES.match(self.readings[0], len(reading)) if self.readings[0].startswith(reading) else None
        return (int(found[1]), int(found[2] or found[1])) if found else None

    @property
    def is_clearly_a_path(self) -> bool:
        """False for what may as well be a decorator, a package or someone's handle."""
        if self.form != "bare":
            return self.form == "quoted"
        return "(" not in self.name and ("/" in self.name or _EXTENSION.search(self.name) is not None)

    @property
    def is_glob(self) -> bool:
        if self.is_clearly_a_path:
            return any(sign in self.name for sign in "*?[{")
        return self.form == "bare" and ("*" in self.name or ("{" in self.name and "," in self.name))


def mentions(text: str) -> Iterator[Mention]:
    """Each mention outside code, in order."""
    for found in _MENTION.finditer(text):
        if len(found[0]) > LONGEST_PATH:
            continue
        if found["quoted"]:
            typed = found["quoted"] + (found["place"] or "")
            name = found["quoted"] if found["place"] else _PLACE.sub("", typed)
            yield Mention(tuple(dict.fromkeys((typed, name))), "quoted")
        elif found["bare"]:
            wrapped = found.start() > 0 and text[found.start() - 1] in _WRAPPERS
            if readings := _readings(found["bare"].replace("\\ ", " "), _PUNCTUATION + "*" * wrapped):
                yield Mention(readings, "wrapped" if wrapped else "bare")


def pasted_images(text: str) -> Iterator[Mention]:
    """What a terminal writes for a dropped file, outside code: a path with its folder, or a name alone on its line."""
    for found in _IMAGE_END.finditer(text):
        if not found["suffix"]:
            continue
        line = text[max(0, found.end() - _LONGEST_PASTED) : found.end()].rpartition("\n")[2]
        paths = [line[start.start() :] for start in _PATH_START.finditer(line)][: -_STARTS_TRIED - 1 : -1]
        if not text[found.end() : found.end() + 8].partition("\n")[0].strip("'\" \r"):
            paths.append(line.strip("'\" \t"))
        if readings := tuple(dict.fromkeys(reading for path in paths for reading in _unescaped(path))):
            yield Mention(readings, "pasted")


def _unescaped(path: str) -> tuple[str, ...]:
    if path.startswith("file://"):
        return (re.sub(r"^file://(?:localhost)?(?:/(?=[A-Za-z]:))?", "", unquote(path)),)
    return path, re.sub(r"\\(.)", r"\1", path.replace("'\\''", "'"))


def as_mention(path: str) -> str:
    """What to type after `@` to mean this path; empty if nothing does."""
    if not path.startswith(("@", '"', "“")) and not re.search(r"\s|[,;]@", path):
        return path if path.isprintable() else ""
    spaced = re.sub(r"[^\S\t-\r\x1c-\x1f\x85\u2028\u2029]", " ", path)
    return f'"{path}"' if spaced.isprintable() and not re.search('["“”]', path) else ""


def _readings(word: str, punctuation: str) -> tuple[str, ...]:
    name = word.rstrip(punctuation)
    if name.count("{") + name.count("[") > name.count("}") + name.count("]"):  # the end of a glob
        name = word[: len(name) + 1]
    if name in ("", "/", "~"):
        return ()
    longer = (word[:end] for end in range(min(len(word), len(name) + 3), len(name), -1))
    readings = [each for each in longer if not each.endswith(("/.", "/.."))] + [name, _PLACE.sub("", name)]
    if before_cjk := _UP_TO_CJK.match(name):
        readings.append(before_cjk[0])
    return tuple(dict.fromkeys(filter(None, readings)))
