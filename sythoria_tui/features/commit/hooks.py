"""Git's hooks, which run as commands do: under auto, in the sandbox.

There the repository is read-only, yet tools such as lint-staged stash and stage. So the hooks before a commit get a
throwaway git folder whose index holds the commit, and we read from it only the message and the names that they staged.
"""

import base64
import os
import shlex
from dataclasses import replace
from typing import NamedTuple

from sythoria_tui.domain.details import Exit
from sythoria_tui.domain.errors import ToolError
from sythoria_tui.domain.tools import ToolContext, ToolOutput
from sythoria_tui.features.commit.replay import Span
from sythoria_tui.features.commit.repository import Repository, parse_differences
from sythoria_tui.tools.shell import run_command

_BEFORE = ("pre-commit", "prepare-commit-msg", "commit-msg")
_EVENTS = (*_BEFORE, "reference-transaction", "post-commit")
_LEAST_SECONDS = 600  # a hook may build its tools, or run the tests
_START = """
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
cd "$(git rev-parse --show-toplevel)" && hooks=$(git rev-parse --git-path hooks) || exit
case $hooks in /* | ?:*) ;; *) hooks=$PWD/$hooks ;; esac
export PATH="$(git --exec-path):$PATH" GIT_EDITOR=:
own="${{TMPDIR:-/tmp}}/{name}"
hook() {{
  event=$1; shift
  if [ -n "{in_settings}" ]; then
    cat >"$own.in"; git -c core.hooksPath="$hooks" hook run --ignore-missing --to-stdin="$own.in" $event -- "$@"
  elif [ -f "$hooks/$event" -a -x "$hooks/$event" ]; then "$hooks/$event" "$@"
  fi
  code=$?; rm -f "$own.in"
  [ $code = 0 ] || echo "The $event hook failed."
  return $code
}}
"""
_TRY = """
real=$(git rev-parse --absolute-git-dir) && shared=$(cd "$(git rev-parse --git-common-dir)" && pwd) || exit
mkdir -m 700 "$own" && mkdir -p "$own/objects/info" || exit
trap 'rm -rf "$own"' EXIT
echo "$shared/objects" >"$own/objects/info/alternates"
for each in "$shared"/* "$real"/*; do
  case ${{each##*/}} in
    objects | logs | worktrees | commondir | gitdir | *_HEAD | *_EDITMSG | *.lock) ;;
    refs | reftable | packed-refs | HEAD | index | config | config.worktree) cp -Rp "$each" "$own/" ;;
    *) [ -e "$own/${{each##*/}}" ] || ln -s "$each" "$own/" ;;
  esac
done
for key in user.name user.email; do value=$(git config $key) && git config -f "$own/config" $key "$value"; done
git config -f "$own/config" core.worktree "$PWD" && git config -f "$own/config" core.bare false || exit
export GIT_DIR=$own GIT_INDEX_FILE=$own/index
git -c core.hooksPath=/dev/null read-tree --reset {tree} && printf %s {message} >"$own/COMMIT_EDITMSG" || exit
git -c core.hooksPath=/dev/null update-index -q --refresh >/dev/null
hook pre-commit && hook prepare-commit-msg "$own/COMMIT_EDITMSG" message || exit
hook commit-msg "$own/COMMIT_EDITMSG" || exit
{{ git stripspace <"$own/COMMIT_EDITMSG" && printf '\\0' && git diff-index --cached -z {tree} --; }} >"$own/outcome" &&
  mv "$own/outcome" "$own.out"
"""
_READ = (
    """echo; echo {name}; base64 <"${{TMPDIR:-/tmp}}/{name}.out" && rm "${{TMPDIR:-/tmp}}/{name}.out" && echo {name}"""
)


class HookRefused(Exception):
    def __init__(self, output: ToolOutput) -> None:
        self.output = output


class Tried(NamedTuple):
    message: bytes
    staged: dict[str, Span]  # by the hooks


def hook_events(repository: Repository) -> tuple[set[str], bool]:
    """The events that may have a hook, and whether git's settings define any. Blocks."""
    in_settings = {value for _, _, value in repository.settings(r"^hook\..*\.event$")}.intersection(_EVENTS)
    if any(value != os.devnull for _, _, value in repository.settings(r"^core\.hookspath$")):
        return set(_EVENTS), bool(in_settings)  # in a worktree, only a command sees what that folder holds
    folder = repository.top / repository.git.line("rev-parse", "--git-common-dir") / "hooks"
    return in_settings | {event for event in _EVENTS if os.access(folder / event, os.X_OK)}, bool(in_settings)


class Hooks:
    def __init__(self, events: set[str], in_settings: bool, context: ToolContext) -> None:
        self.said = ""
        self.may_stage = bool(events.intersection(_BEFORE))
        self._events, self._name = events, f"sythoria-commit-{os.urandom(8).hex()}"
        self._context = replace(context, command_timeout=max(context.command_timeout, _LEAST_SECONDS))
        self._start = _START.format(name=self._name, in_settings="yes" * in_settings)

    async def before(self, tree: str, message: str) -> Tried:
        """Raises HookRefused."""
        if not self.may_stage:
            return Tried(message.encode(), {})
        await self._run(_TRY.format(tree=tree, message=shlex.quote(message)))
        output = await run_command(_READ.format(name=self._name), replace(self._context, show_output=lambda _: None))
        try:
            _, encoded, _ = output.text.split(self._name)
            text, *fields = base64.b64decode("".join(encoded.split()), validate=True).split(b"\0")
            return Tried(text, parse_differences([*map(os.fsdecode, fields[:-1])]))
        except (ValueError, IndexError):
            raise ToolError("Nothing was committed: what the hooks left could not be read.") from None

    async def transaction(self, state: str, old: str | None, new: str, ref: str) -> None:
        if "reference-transaction" in self._events:
            change = shlex.quote(f"{old or '0' * len(new)} {new} {ref}")
            await self._run(f"echo {change} | hook reference-transaction {state}")

    async def afterwards(self) -> None:
        if "post-commit" in self._events:
            await self._run("hook post-commit")

    async def _run(self, script: str) -> None:
        output = await run_command(self._start + script, self._context)
        if output.details != Exit("exited", 0):
            raise HookRefused(output)
        self.said += output.text if output.is_error else output.text.removesuffix(output.advice)
