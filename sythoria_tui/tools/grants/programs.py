"""What is known of programs: which run others, which have subcommands, and how much of a command a prefix names."""

import os
import re
from itertools import takewhile

from sythoria_tui.domain.patterns import lazy_re


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# No option or argument makes them run or overwrite anything.
INERT = names(
    """ls cat head tail wc grep egrep fgrep cut tr nl tac rev paste column diff cmp comm stat du df pwd echo true false
    which type basename dirname realpath readlink whoami id uname ps sleep seq touch mkdir jq od md5sum sha256sum"""
)
# Their arguments are files or patterns, and never subcommands.
WITHOUT_SUBCOMMANDS = INERT | names(
    """pytest unittest mypy pyright pylint flake8 black tsc eslint prettier jest mocha rg ag fd find sed sort uniq xxd
    tree file test printf date cp mv tee chmod ln gcc g++ cc c++ clang clang++ rustc javac curl wget"""
)
# Their arguments are a program. A grant must name that too.
RUN_ANYTHING = names(
    """sudo doas su runuser pkexec env xargs parallel exec command builtin time timeout nice ionice nohup setsid stdbuf
    watch flock chroot unshare nsenter taskset strace ltrace gdb script busybox ssh tmux screen vi vim nvim emacs ed ex
    sqlite cmd start call powershell pwsh osascript open xdg-open xvfb-run less more man
    valgrind perf hyperfine direnv mise asdf nix nix-shell timeit cprofile pdb runpy ."""
)
# They evaluate their arguments, as in a[$(…)], or change what later parts of the line mean.
SHELL_BUILTINS = names(
    """eval let read readarray mapfile getopts declare typeset local export readonly unset set shopt alias unalias hash
    enable trap wait jobs fc history bind compgen complete compopt pushd popd cd coproc [ [["""
)
NEVER_OFFERED = names(
    """rm rmdir dd shred truncate kill pkill killall awk gawk mawk tar zip unzip rsync scp crontab mount sysctl iptables
    psql mysql mongosh redis-cli tee"""
)
SHELLS = names("sh bash zsh dash ksh fish")
INTERPRETERS = SHELLS | names("python py pypy node ruby perl php lua rscript java tsx ts-node source")
TASK_RUNNERS = names("make just rake gradle gradlew mvn mvnw")  # each further word is one more task
_WITH_SUBCOMMANDS = TASK_RUNNERS | names(
    """git gh hg svn npm pnpm yarn bun deno cargo rustup go pip pipx uv poetry pdm hatch pipenv conda bundle gem docker
    podman kubectl helm dotnet terraform aws gcloud az apt apt-get brew systemctl composer swift mix ruff"""
)
_GROUP = lazy_re(  # a subcommand that has subcommands, or scripts, of its own
    r"(?:npm|pnpm|yarn|bun|deno|go) (?:run|run-script|task|mod|cache|config|audit|version)"
    r"|(?:gh|aws|gcloud|az) .*"
    r"|uv (?:pip|cache|python)|pip (?:cache|config)|git (?:stash|remote|worktree|reflog|notes|lfs)"
    r"|(?:docker|podman) (?:image|container|volume|network|system)|(?:conda|poetry|hatch) env|terraform state"
)
_LAUNCHER = lazy_re(
    r"(?:uv|poetry|pdm|hatch|pipenv|pipx|conda) run|(?:npm|pnpm|yarn|bun|bundle) (?:exec|dlx|x)|timeout \d+[smh]?"
    r"|npx|bunx|uvx|time"
)
_OPEN_SUBCOMMAND = lazy_re(r"(?:docker|podman|kubectl) (?:run|exec|compose)|deno eval|uv tool|rustup run|gh api")
# Any other may be an alias, or one that runs what it is given, as do config, bisect, rebase and submodule.
_KNOWN_TO_GIT = names(
    """status diff log show blame grep shortlog describe rev-parse rev-list ls-files ls-tree ls-remote cat-file show-ref
    for-each-ref merge-base check-ignore diff-tree name-rev add mv rm commit branch tag switch checkout restore reset
    clean merge cherry-pick revert apply fetch pull push clone init stash remote worktree reflog notes lfs"""
)
_HARMLESS_ONLY_WITH = {  # else they discard changes
    "git checkout": "-b",
    "git restore": "--staged",
    "git rm": "--cached",
    "git clean": "-n --dry-run",
}
_ONLY_LOOKING = names("--check --diff --dry-run")  # without them, the command changes things
# No subcommand follows these: what does is a name or a file.
_LAST_VERBS = names("test check lint build vet list ls show view get describe status diff log logs info search")
DESTRUCTIVE_VERBS = names(
    """rm rmi del delete remove drop clear clean prune purge destroy reset flush wipe erase uninstall expire kill down
    downgrade rollback undo terminate"""
)
_PYTHON_SWITCHES = lazy_re(r"-[BEIOSbsu]+")
_VERSION = lazy_re(r"[\d.]*(?:\.exe)?$")
_SUBCOMMAND = lazy_re(r"[a-z][a-z\d:_-]*")


def name_of(word: str) -> str:
    name = os.path.basename(word).lower()
    return _VERSION.sub("", name, count=1) or name


def pair_of(words: list[str]) -> str:
    return " ".join([name_of(words[0]), *words[1:2]])


def is_group(words: list[str]) -> bool:
    return bool(_GROUP.fullmatch(pair_of(words)))


def launched_at(words: list[str]) -> int:
    """Where the program that does the work stands, after such as `uv run` and `python -m`."""
    start = 0
    while True:
        rest = words[start:]
        lead = _launcher_length(rest)
        if not lead or lead >= len(rest) or rest[lead].startswith("-"):
            return start
        start += lead


def _launcher_length(words: list[str]) -> int:
    name = name_of(words[0])
    switches = len(list(takewhile(_PYTHON_SWITCHES.fullmatch, words[1:])))
    if name in INTERPRETERS and words[1 + switches : 2 + switches] == ["-m"]:
        return 2 + switches
    return 2 if len(words) > 1 and _LAUNCHER.fullmatch(pair_of(words)) else int(bool(_LAUNCHER.fullmatch(name)))


def open_at(words: list[str]) -> int:
    """After how many words any program at all may follow; 0 where none may."""
    name, pair = name_of(words[0]), pair_of(words)
    if name in RUN_ANYTHING or _LAUNCHER.fullmatch(name):
        return 1
    unknown_to_git = name == "git" and len(words) > 1 and words[1] not in _KNOWN_TO_GIT
    return 2 if unknown_to_git or _OPEN_SUBCOMMAND.fullmatch(pair) or _LAUNCHER.fullmatch(pair) else 0


def prefix_length(words: list[str]) -> int:
    """The program, with its script and subcommands. 0 where a grant would cover too much."""
    name = name_of(words[0])
    if words[1:] == ["--version"]:
        return 2
    if name in NEVER_OFFERED or open_at(words):
        return 0
    if options := _HARMLESS_ONLY_WITH.get(pair_of(words)):
        return 3 * (len(words) > 2 and words[2] in options.split())
    length = 1 if name in WITHOUT_SUBCOMMANDS else _with_subcommands(words)
    return length + (0 < length < len(words) and words[length] in _ONLY_LOOKING)


def _with_subcommands(words: list[str]) -> int:
    name = name_of(words[0])
    least = 1 + (name in INTERPRETERS | _WITH_SUBCOMMANDS) + is_group(words)
    if len(words) > 1 and words[1].startswith("-"):  # which later word is the subcommand cannot be told
        return len(words) * (name != "git" and not _takes_code(words))
    if is_group(words) and all(word.startswith("-") for word in words[2:]):
        return 2 * (name == "git")
    if len(words) < least or words[least - 1].startswith("-"):
        return 0
    if name == "git":
        return least
    length = least + len(list(takewhile(_SUBCOMMAND.fullmatch, words[least:])))
    ends = [count for count in range(max(least, 2), length) if words[count - 1] in _LAST_VERBS]
    return length if name in TASK_RUNNERS else min(ends, default=length)


def _takes_code(words: list[str]) -> bool:
    return name_of(words[0]) in INTERPRETERS and any(re.fullmatch(r"-[a-zA-Z]*[cemp]|-r", word) for word in words)


def is_destructive(word: str) -> bool:
    """Also as the start of a name, or of its last part: reset_db, db:drop."""
    return re.split(r"[-_]", word.rpartition(":")[2])[0] in DESTRUCTIVE_VERBS and bool(_SUBCOMMAND.fullmatch(word))
