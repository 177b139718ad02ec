"""Which parts of a new .git, .claude or .mcp.json could make git or an assistant run something."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.sandbox.repository import git_folders
from sythoria_tui.workspace.files.ignore import names_in
from sythoria_tui.workspace.files.whole import read_limited
from sythoria_tui.workspace.git.runner import Git

_LARGEST = 1 << 20
_PLAIN_SETTING = lazy_re(  # what `git init`, `git clone` and everyday commands write
    r"""core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf
        |eol|sparsecheckout\w*|sharedrepository|longpaths|worktree)
    |remote\..*\.(?:url|pushurl|fetch|push|tagopt|promisor|partialclonefilter|mirror|gh-resolved)
    |branch\..*\.(?:remote|pushremote|merge|rebase|description|vscode-merge-base)
    |submodule\.(?:active|.*\.(?:url|active|branch))
    |user\.(?:name|email)|extensions\.\w+|init\.defaultbranch|pull\.(?:rebase|ff)|commit\.gpgsign|index\.sparse
    |lfs\.repositoryformatversion|receive\.denynonfastforwards""",
    re.VERBOSE,
)
_RUNS_IN_TEXT = lazy_re(rb"!`|^\s*```!|^(?:hooks|mcpServers)\s*:", re.MULTILINE)
_HARMLESS_SETTINGS = frozenset({"$schema", "permissions", "model"})


def runnable_parts(path: Path, root: Path) -> list[Path]:
    """The smallest parts to take away. In doubt it is the whole."""
    name = path.name.lower()
    try:
        if path.is_symlink():
            return [path]
        if name == ".git":
            return [*_in_repository(path)] if path.is_dir() else [path] * _points_to_what_runs(path, root)
        if name == ".sythoriaignore":
            return [path] * _lifts_a_rule(path, root)
        if name == ".mcp.json":
            return [path]
        inside = [Path(folder, each) for folder, *names in os.walk(path) for listed in names for each in listed]
        return [each for each in inside if each.is_symlink() or (name == ".claude" and _runs(each, path))]
    except (OSError, SythoriaError):
        return [path]


def _in_repository(folder: Path) -> Iterator[Path]:
    for name in ("commondir", "hooks", "config", "config.worktree"):
        if (path := folder / name).is_symlink() or (name == "commondir" and path.exists()):
            yield path
        elif name == "hooks":
            yield from (path / each for each in names_in(path) if _is_planted(path / each))
        elif path.exists() and not _is_plain(path):
            yield path
    for inner in ("modules", "worktrees"):
        for head in (folder / inner).rglob("HEAD"):
            yield from (part for part in _in_repository(head.parent) if not _leads_back(part))


def _is_planted(hook: Path) -> bool:
    """Every new repository gets git's samples, and the hooks of the user's own template."""
    if hook.name.endswith(".sample"):
        return False
    template = os.environ.get("GIT_TEMPLATE_DIR") or Git(Path("/")).ask("config", "--path", "init.templateDir")
    with suppress(OSError):
        return not template or read_limited(hook, _LARGEST) != read_limited(
            Path(template, "hooks", hook.name), _LARGEST
        )
    return True


def _leads_back(part: Path) -> bool:
    return part.name == "commondir" and not part.is_symlink() and read_limited(part, 4096).strip() == b"../.."


def _is_plain(config: Path) -> bool:
    settings = git_settings(config)
    return settings is not None and all(is_plain for _, _, is_plain in settings)


def git_settings(config: Path) -> list[tuple[str, str, bool]] | None:
    """Each key with its value, and whether it is known to run nothing. None for a file that git cannot read."""
    with suppress(SythoriaError, OSError):
        read_limited(config, _LARGEST)
        listed = Git(Path("/"), ours=True).fields("config", "-z", "--list", "--no-includes", "--file", str(config))
        pairs = (each.partition("\n")[::2] for each in listed)
        return [(key, value, bool(_PLAIN_SETTING.fullmatch(key)) and "::" not in value) for key, value in pairs]
    return None


def _points_to_what_runs(pointer: Path, root: Path) -> bool:
    """Only under the name .git, or outside the project, is a repository kept from later commands."""
    return any(
        each.is_relative_to(root) and ".git" not in each.relative_to(root).parts for each in git_folders(pointer)
    )


def _lifts_a_rule(path: Path, root: Path) -> bool:
    """It runs nothing, but it could lay open what a file above it protects."""
    above = (folder for folder in path.parent.parents if folder.is_relative_to(root) or root.is_relative_to(folder))
    has_rules_above = any((folder / ".sythoriaignore").exists() for folder in above)
    return has_rules_above and b"!" in read_limited(path, _LARGEST)


def _runs(path: Path, folder: Path) -> bool:
    if path.suffix.lower() == ".md":
        return _RUNS_IN_TEXT.search(read_limited(path, _LARGEST)) is not None
    if path.parent != folder or not path.name.lower().endswith(".json"):
        return False
    import json

    with suppress(ValueError, TypeError, AttributeError):
        settings = json.loads(read_limited(path, _LARGEST))
        return not (_HARMLESS_SETTINGS.issuperset(settings) and "defaultMode" not in settings.get("permissions", ()))
    return True
