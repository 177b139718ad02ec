"""Claude Code's names for our tools and their arguments, which hooks, rules and agent files are written in."""

import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

_MCP = "mcp__"
_TOOLS = {  # a hook is told the first
    "read_file": ("Read",),
    "glob": ("Glob", "LS"),
    "grep": ("Grep",),
    "edit_file": ("Edit", "MultiEdit"),
    "write_file": ("Write",),
    "shell": ("Bash",),
    "background": ("TaskOutput", "BashOutput", "TaskStop", "KillShell"),
    "task": ("Agent", "Task"),
    "start_subagents": ("Agent", "Task"),
    "todo": ("TodoWrite",),
    "ask_user": ("AskUserQuestion",),
    "web_fetch": ("WebFetch",),
    "skill": ("Skill",),
}
_SPELLINGS = {name.lower(): name for names in _TOOLS.values() for name in names}
_ARGUMENTS = {
    "read_file": {"path": "file_path"},
    "write_file": {"path": "file_path"},
    "edit_file": {"path": "file_path", "old": "old_string", "new": "new_string"},
    "grep": {"ignore_case": "-i", "context": "-C"},
    "shell": {"background": "run_in_background", "unsandboxed": "dangerouslyDisableSandbox"},
    "skill": {"name": "skill"},
}
_TODO_STATES = {"todo": "pending", "doing": "in_progress", "done": "completed"}


def names_of(tool: str, full_name: str = "") -> tuple[str, ...]:
    """Each name that stands for the tool, with ours last. `full_name` is the one that we could not offer it under."""
    own = filter(None, (re.sub(r"[^A-Za-z0-9_-]", "_", full_name), full_name, tool * ("__" in tool)))
    return (*_TOOLS.get(tool, dict.fromkeys(_MCP + name for name in own)), tool)


def counterpart(tool: str, arguments: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    """Claude Code commits in its shell and has subagents build, so the user's guards look for such calls there."""
    if tool == "commit" and isinstance(message := arguments.get("message"), str):
        return "shell", {"command": f"git commit -m {shlex.quote(message)}"}
    if tool == "build" and isinstance(items := arguments.get("items"), list | tuple):
        return "start_subagents", {
            "subagents": [{"role": "builder", "prompt": each.get("prompt", "")} for each in items]
        }
    return tool, arguments


def is_named(tool: str, name: str, full_name: str = "") -> bool:
    """`*` stands for any text, and `mcp__server` for all of a server's tools."""
    name = spelled_right(name)
    patterns = [name, f"{name}__*"] if name.startswith(_MCP) else [name]
    return any(is_like(each, pattern) for each in names_of(tool, full_name) for pattern in patterns)


def is_like(text: str, pattern: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern)) if "*" in pattern else text == pattern


def spelled_right(name: str) -> str:
    """Claude Code's name for what is meant, where only the case or width of the letters differs."""
    return _SPELLINGS.get(unicodedata.normalize("NFKC", name).lower(), name)


def to_claude(tool: str, arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The `tool_input` of each call that Claude Code would make: one, or one for each subagent."""
    theirs = {_ARGUMENTS.get(tool, {}).get(name, name): value for name, value in arguments.items()}
    match tool:
        case "shell" if seconds := theirs.get("timeout"):
            theirs["timeout"] = seconds * 1000
        case "web_fetch":
            theirs["prompt"] = ""
        case "task":
            theirs["subagent_type"] = "Explore"  # its agent that only reads
        case "start_subagents":
            return [
                {"subagent_type": each["role"], "description": each["role"], "prompt": each["prompt"]}
                for each in theirs["subagents"]
            ]
        case "todo":
            items = ((each["text"], _TODO_STATES[each["state"]]) for each in theirs["items"])
            theirs = {"todos": [{"content": text, "status": state, "activeForm": text} for text, state in items]}
        case "ask_user":
            theirs["options"] = [{"label": label, "description": ""} for label in theirs.get("options", ())]
            theirs = {"questions": [{**theirs, "header": "", "multiSelect": False}]}
    return [theirs]


def from_claude(tool: str, inputs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The way back. Names stay, since our tools take those of other assistants."""
    if tool == "start_subagents":
        return {"subagents": [{"role": each["subagent_type"], "prompt": each["prompt"]} for each in inputs]}
    ours = dict(inputs[0])
    if tool == "shell" and isinstance(ours.get("timeout"), int | float):
        ours["timeout"] = int(-(-ours["timeout"] // 1000))
    return ours
