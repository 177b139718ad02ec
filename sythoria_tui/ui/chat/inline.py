"""Emphasis, code and links inside a paragraph."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.text import visible_controls
from sythoria_tui.ui.chat.lines import Span, Spans

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MARKUP = lazy_re(r"[*`\\]|\b_|~~|\]\(|<\w+:|&#?\w+;")
_LOOKS = {"strong": "strong", "em": "emphasis", "s": "struck", "a": "link"}


@cache
def load_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url  # it is shown, never followed

    return Parser("commonmark", {"html": False}).enable("strikethrough")


@lru_cache(maxsize=512)
def inline(text: str, look: str = "") -> Spans:
    if not _MARKUP.search(text):
        return ((text.replace("\t", " "), look),)
    tokens = load_parser().parseInline(text)[0].children or []
    spans: list[Span] = []
    looks = [look]
    address = ""
    for at, token in enumerate(tokens):
        if token.markup == "__" and tokens[at + token.nesting].content.isidentifier():
            spans.append(("__", looks[-1]))  # __init__.py is a name, not emphasis
            looks = [*looks, looks[-1]] if token.nesting > 0 else looks[:-1]
        elif token.nesting > 0:
            looks.append(f"{looks[-1]} {_LOOKS[token.tag]}")
            address = str(token.attrs.get("href", address))
        elif token.nesting < 0:
            looks.pop()
            if token.tag == "a" and address not in ("", tokens[at - 1].content, f"mailto:{tokens[at - 1].content}"):
                spans.append((f" ({address})", "muted"))
        elif token.type == "code_inline":
            spans.append((token.content, f"{looks[-1]} code"))
        elif token.type == "image":
            spans += (token.content or "image", f"{looks[-1]} link"), (f" ({token.attrs['src']})", "muted")
        else:
            spans.append(("\n" if token.tag == "br" else token.content, looks[-1]))
    # An entity such as &#x202e; has only now become a character.
    return tuple((visible_controls(piece).replace("\t", " "), names) for piece, names in spans if piece)
