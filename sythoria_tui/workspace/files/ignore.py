"""Which files git ignores, and which are protected from the model."""

import fnmatch
import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.files.text import decode, folded
from sythoria_tui.workspace.files.whole import read_limited
from sythoria_tui.workspace.git.repository import Repository

_LARGEST_IGNORE_FILE = 1 << 20
_SECRET_NAME = lazy_re(
    r"\.env.*|id_(?:rsa|dsa|ecdsa|ed25519)(?:[-_][^.]*)?(?:\.(?:bak|old))?|.*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore)",
    re.IGNORECASE | re.DOTALL,
)
_SECRET_FILE = lazy_re(  # a folder of such a name is more likely a package or a virtual environment
    r".+\.env(?:\.(?:local|prod|production|staging|dev|test|bak|old))?|.+\.tfstate(?:\.backup)?|[._]netrc"
    r"|\.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars|secrets|vault-token|credentials\.json|claude\.json)",
    re.IGNORECASE | re.DOTALL,
)
_TEMPLATE = r"(?:examples?|sample|template|te?mpl|tpl|dist|schema)"
_ENV_TEMPLATE = lazy_re(rf"\.env.*[-._]{_TEMPLATE}|(?:.*[-._])?{_TEMPLATE}\.env", re.IGNORECASE)
_PRIVATE_KEY = lazy_re(  # alone, or in a cloud account's JSON
    r'\s*+(?:(?:\{[^{}]{0,500}"private_key": *")?-----BEGIN [A-Z ]{0,20}PRIVATE KEY|PuTTY-User-Key-File)'
)
_GIT_FOLDS_CASE = sys.platform in ("darwin", "win32")


def repository_root(folder: Path) -> Path:
    """The top of the repository that holds the folder, or the folder itself outside one."""
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), folder)


def is_secret_name(name: str, is_folder: bool = False) -> bool:
    is_listed = _SECRET_NAME.fullmatch(name) or (not is_folder and _SECRET_FILE.fullmatch(name))
    return bool(is_listed) and not _ENV_TEMPLATE.fullmatch(name)


def is_private_key(text: str) -> bool:
    return _PRIVATE_KEY.match(text) is not None


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


class _Pattern:
    """One line of an ignore file. pathspec also matches all that lies under a match; git asks of each entry alone."""

    def __init__(self, line: str) -> None:
        from pathspec import GitIgnoreSpec

        self.ignores = not line.startswith("!")
        body = re.sub(r"(?<![\\ ]) ++$", "", line.removeprefix("!"))
        self._folders_only = body.endswith("/")
        body = re.sub(r"(?<![^/])\*\*$", "**/*", body.removesuffix("/"))
        self.last_part = body.rpartition("/")[2]
        self._depth = body.lstrip("/").count("/") if "/" in body and "**" not in body else None
        anchored = "/" + (body.lstrip("/") if "/" in body else f"**/{body}")
        self._name, self._path = GitIgnoreSpec.from_lines([f"/{self.last_part}", anchored]).patterns

    def matches(self, path: str, name: str, is_folder: bool) -> bool:
        if (self._folders_only and not is_folder) or self._name.match_file(name) is None:
            return False
        return self._depth in (None, path.count("/")) and self._path.match_file(path) is not None


class _IgnoreFile:
    def __init__(self, text: str, base: str, fold_case: bool) -> None:
        self._base = base
        self._fold_case = fold_case
        self._patterns = []
        for line in reversed(re.split(r"[\r\n]+", self._spelled(text))):
            if line.strip("!/ ") and not line.startswith("#"):
                with suppress(ValueError, re.error):  # git, too, passes over a malformed pattern
                    self._patterns.append(_Pattern(line))
        # One loose test of the bare name spares most files a pass through every pattern.
        loose = (fnmatch.translate(re.sub(r"\[.*\]|\\.?", "*", each.last_part)) for each in self._patterns)
        self._may_match = re.compile("|".join(loose) or "(?!)").match

    def verdict(self, folder: str, name: str, is_folder: bool) -> bool | None:
        name = self._spelled(name)
        if not self._may_match(name):
            return None
        path = self._spelled(folder[len(self._base) :]) + name
        return next((each.ignores for each in self._patterns if each.matches(path, name, is_folder)), None)

    def _spelled(self, text: str) -> str:
        return folded(text) if self._fold_case else unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class Rules:
    """The ignore files in force in one folder, the deepest first."""

    folder: str = ""  # from the top of the repository, with a trailing slash
    git: tuple[_IgnoreFile, ...] = ()
    own: tuple[_IgnoreFile, ...] = ()
    repository: Repository | None = None  # without one, git's rules are not read
    only_tracked: bool = False  # in an ignored folder

    @classmethod
    def above(cls, folder: Path, root: Path, *, git: bool = True) -> "Rules":
        """The rules that a folder of the project at root inherits, without its own ignore files."""
        at, rules = repository_root(root), cls()
        if git:
            repository = Repository(at)
            files = tuple(file for path in repository.exclude_files() for file in _git_rules(path, ""))
            rules = cls(git=files, repository=repository)
        for name in folder.relative_to(at).parts:
            rules = rules.with_files(at, names_in(at))
            if rules._listed(rules.git, name, is_folder=True):  # whoever works in an ignored folder wants to see it
                rules = replace(rules, git=())
            rules, at = rules.below(name), at / name
        return rules

    def with_files(self, folder: Path, names: Iterable[str]) -> "Rules":
        """Adds the ignore files among the names of this folder's entries."""
        rules = self
        for name in names:
            if name == ".git" and self.repository and self.folder:
                rules = replace(rules, repository=Repository(folder, self.folder))
            elif name.lower() == ".gitignore" and self.repository:
                rules = replace(rules, git=_git_rules(folder / name, self.folder) + rules.git)
            elif name.lower() == ".sythoriaignore":
                rules = replace(rules, own=(_read(folder / name, self.folder, fold_case=True), *rules.own))
        return rules

    def below(self, name: str) -> "Rules":
        is_ignored = self.only_tracked or self._listed(self.git, name, is_folder=True)
        return Rules(f"{self.folder}{name}/", self.git, self.own, self.repository, is_ignored)

    def ignores(self, name: str, is_folder: bool) -> bool:
        """As in git, no rule hides a tracked file, nor the folders that lead to one."""
        is_listed = self.only_tracked or self._listed(self.git, name, is_folder)
        return is_listed and not (self.repository and self.repository.tracks(self.folder + name))

    def protects(self, name: str, is_folder: bool) -> str:
        """Why the entry is kept from the model; empty if it is not."""
        if name.lower() == ".sythoria":
            return ".sythoria holds the conversations' archives"
        if is_secret_name(name, is_folder):
            return "it may hold secrets"
        return ".sythoriaignore lists it" if self._listed(self.own, name, is_folder) else ""

    def _listed(self, files: tuple[_IgnoreFile, ...], name: str, is_folder: bool) -> bool:
        for file in files:
            if (verdict := file.verdict(self.folder, name, is_folder)) is not None:
                return verdict
        return False


def protection(root: Path, path: Path) -> str:
    """Why a path under root is kept from the model; empty if it is not. Links are not followed."""
    rules, at = Rules.above(root, root, git=False), root
    for name in path.relative_to(root).parts:
        rules = rules.with_files(at, names_in(at))
        at /= name
        if reason := rules.protects(name, is_folder=at != path or os.path.isdir(at)):
            return reason
        rules = rules.below(name)
    return ""


def _git_rules(path: Path, base: str) -> tuple[_IgnoreFile, ...]:
    return (_read(path, base, _GIT_FOLDS_CASE),) if os.path.isfile(path) and os.access(path, os.R_OK) else ()


def _read(path: Path, base: str, fold_case: bool) -> _IgnoreFile:
    try:
        return _IgnoreFile(decode(read_limited(path, _LARGEST_IGNORE_FILE)), base, fold_case)
    except (OSError, SythoriaError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SythoriaError(f"Cannot use {base}{path.name}: {cause}. Mend or remove that file.") from error
