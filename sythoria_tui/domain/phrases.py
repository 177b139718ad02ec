"""A tool call in the user's words, for every client: a verb, a kind of work and a subject."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

Arguments = dict[str, Any]
Work = Literal["read", "search", "edit", "execute", "fetch", "think", "other"]
_PATHS = ("path", "file_path", "filePath", "filepath", "file", "filename", "file_name", "target_file", "absolute_path")
_SUBJECTS = ("command", "cmd", "pattern", "query", *_PATHS, "url", "description", "question", "name", "id")


def read_arguments(text: str) -> Arguments:
    try:
        return msgspec.json.decode(text or "{}", type=dict)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return {"arguments": text}


def written(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def named_file(arguments: Arguments) -> str:
    return next((written(arguments[name]) for name in _PATHS if name in arguments), "")


def _main_argument(arguments: Arguments) -> str:
    named = (arguments[name] for name in _SUBJECTS if name in arguments)
    return written(next(named, next(iter(arguments.values()), "")))


def _pattern(arguments: Arguments) -> str:
    places = [written(arguments[name]) for name in ("path", "glob") if arguments.get(name) not in (None, "", ".")]
    return " in ".join([_main_argument(arguments), *([" ".join(places)] if places else [])])


def _each(name: str, field: str) -> Callable[[Arguments], str]:
    def subject(arguments: Arguments) -> str:
        items = given if isinstance(given := arguments.get(name), list) else []
        return ", ".join(written(item.get(field, "")) for item in items if isinstance(item, dict))

    return subject


def _words(*names: str) -> Callable[[Arguments], str]:
    return lambda arguments: " ".join(written(arguments[name]) for name in names if arguments.get(name))


class Phrase(NamedTuple):
    verb: str
    work: Work = "other"
    subject: Callable[[Arguments], str] = _main_argument

    def title(self, arguments: Arguments) -> str:
        return f"{self.verb} {self.subject(arguments)}".rstrip()


_PHRASES = {
    "read_file": Phrase("Read", "read"),
    "grep": Phrase("Search", "search", _pattern),
    "glob": Phrase("List", "search", _pattern),
    "recall": Phrase("Recall", "search"),
    "edit_file": Phrase("Edit", "edit"),
    "write_file": Phrase("Write", "edit"),
    "apply_patch": Phrase("Apply a patch", "edit", _words()),
    "shell": Phrase("Run", "execute"),
    "!": Phrase("You run", "execute"),
    "goal": Phrase("Check the goal", "execute"),
    "background": Phrase("Background", "execute", _words("action", "id")),
    "commit": Phrase("Commit", "execute"),
    "diff": Phrase("Look at the changes"),
    "task": Phrase("Investigate", "think"),
    "start_subagents": Phrase("Delegate", "think", _each("subagents", "role")),
    "message_subagent": Phrase("Message", "think", _words("id", "message")),
    "wait_subagents": Phrase("Wait", "think", lambda _: "for subagents"),
    "build": Phrase("Build", "think", _each("items", "title")),
    "team": Phrase("Team", "think", _words("action", "item", "to", "text")),
    "ask_user": Phrase("Ask", "think"),
    "blocked": Phrase("Blocked:", "think"),
    "todo": Phrase("Plan", "think", _words()),
    "skill": Phrase("Use the skill", "think"),
    "web_fetch": Phrase("Fetch", "fetch"),
}


def phrase_for(tool: str) -> Phrase:
    return _PHRASES.get(tool) or Phrase(tool)
