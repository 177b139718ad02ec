"""The options by which a program runs another, writes a file or destroys something. No grant covers them."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.tools.grants.programs import INERT, SHELL_BUILTINS, SHELLS, name_of, names, pair_of


class _Risky(NamedTuple):
    letters: str = ""  # also within a cluster, as in -nO
    long: str = ""  # also when abbreviated
    operand: str = ""  # a pattern for the start of any argument
    harmless: str = ""  # a pattern for options that only look risky


# In the name of any program's option.
_TELLING_WORDS = names(
    """exec execute toolexec eval command cmd program prog pager editor shell rsh ssh hook plugin plugins wrapper
    require loader preload script config userconfig rcfile output out outfile outdir write save fix inplace logfile
    dump export dest destination delete purge"""
)
_TELLING_NAMES = "in-place kubeconfig log-file report-file cache-dir target-dir upload-pack receive-pack"
_ONLY_A_STYLE = lazy_re(r"no-.*|.*-(?:format|mode|style|on-failure|dry-run)")
_OUTPUT_LETTER = lazy_re(r"-[a-zA-Z]{0,2}o$|-o")
_COMPILER = _Risky(
    "", "specs emit codegen", r"@|-(?:B|aux-info|M[FDM]|W[alp],|X|f(?:plugin|use-ld|dump|profile)|C ?link|d$|J|proc)"
)
_PACKAGES = _Risky("gC", "node-options prefix global git call cwd dir cache logs-dir")
_HELPER = r"(?:--repo=)?\w+::"  # git runs a program for such an address
_BY_PROGRAM = {
    "git": _Risky(
        "", "ext-diff textconv open-files-in-pager template separate-git-dir unsafe-paths force", harmless="--text"
    ),
    "git status": _Risky(harmless="-[a-z]+"),
    "git grep": _Risky("O", harmless="-[a-zA-NP-Z]+"),
    "git cat-file": _Risky("", "filters"),
    "git ls-files": _Risky(harmless="-[a-z]+"),
    "git clone": _Risky("uc", "", _HELPER),
    "git ls-remote": _Risky("u", "", _HELPER),
    "git remote": _Risky("", "", _HELPER),
    "git fetch": _Risky("ufpP", "prune prune-tags update-head-ok", rf"\+|{_HELPER}"),
    "git pull": _Risky("sf", "strategy", rf"\+|{_HELPER}"),
    "git merge": _Risky("s", "strategy abort"),
    "git cherry-pick": _Risky("", "strategy abort"),
    "git revert": _Risky("", "strategy abort"),
    "git apply": _Risky("", "build-fake-ancestor"),
    "git push": _Risky("fd", "force-with-lease mirror prune", f"[+:]|{_HELPER}"),
    "git branch": _Risky("dDfmMC", "move"),
    "git tag": _Risky("df"),
    "git commit": _Risky("", "amend"),
    "git reset": _Risky("", "hard merge keep"),
    "git switch": _Risky("fC", "discard-changes force-create"),
    "git checkout": _Risky("fB"),
    "git restore": _Risky("W", "worktree"),
    "git clean": _Risky("fi", "interactive"),
    "git rm": _Risky("f"),
    "git mv": _Risky("f"),
    "git worktree": _Risky("fB"),
    "pytest": _Risky(
        "",
        "basetemp junitxml junit-xml override-ini debug pdbcls html report-log pastebin tx rootdir snapshot-update",
        r"@|-[qvxslfhV]*(?:[co]|p(?!no:))|--cov-report=\w+:|(?:xml|html|json|lcov|annotate):",
        "--co|--pdb",
    ),
    "mypy": _Risky("", "python-executable junit-xml install-types", r"@|--[\w-]+-report"),
    "ruff": _Risky("", "add-noqa"),
    "prettier": _Risky("w"),
    "gofmt": _Risky("w"),
    "eslint": _Risky("c", "parser rulesdir", r"(?:--format=|-f)?\.*/.*\.[cm]?js$"),
    "jest": _Risky("uc", "update-snapshot global-setup global-teardown coverage-directory runner test-runner"),
    "vitest": _Risky("uc", "update"),
    "mocha": _Risky("r"),
    "tsc": _Risky("", "generate-trace generate-cpu-profile declaration-dir ts-build-info-file"),
    "tox": _Risky("xc", "override"),
    "yq": _Risky("is", "split-exp"),
    "ninja": _Risky("fCt"),
    "ctest": _Risky("SO"),
    "dotnet": _Risky("", "property", "[-/]p:"),
    "node": _Risky("r", "import"),
    "go": _Risky("", "", r"--?(?:\w+profile|trace|\w+flags|vettool|overlay|modfile|w)(?:=|$)"),
    "cargo": _Risky("ZC", "manifest-path artifact-dir codegen"),
    "make": _Risky("fCEIt", "file makefile directory include-dir touch", r"[^-].*="),
    "just": _Risky("fdc", "justfile set chooser", r"[^-].*="),
    "cmake": _Risky("EPCD"),
    "pip": _Risky("t", "python log report target prefix root"),
    "rg": _Risky("z", "pre hostname-bin search-zip", harmless="-[a-y]+"),
    "fd": _Risky("xX"),
    "find": _Risky("", "", "-(?:exec|ok|delete|fprint|fls)", "-o|-or|-ok?"),
    "sort": _Risky("oT", "compress-program temporary-directory"),
    "tree": _Risky("oR"),
    "file": _Risky("C", "compile"),
    "date": _Risky("s", "set", r"\d{8}"),
    "split": _Risky("", "filter"),
    "install": _Risky("", "strip-program"),
    "tar": _Risky("IF", "to-command checkpoint-action use-compress-program info-script index-file", r"\w*[IF]\w*$"),
    "zip": _Risky("T", "unzip-command"),
    "rsync": _Risky("e", "rsync-path"),
    "scp": _Risky("SFD"),
    "curl": _Risky(
        "oODcKw", "remote-name-all trace-ascii cookie-jar stderr libcurl etag-save hsts alt-svc dump-header"
    ),
    "wget": _Risky("OoaeP", "use-askpass directory-prefix"),
    "test": _Risky("", "", "-[vR]", "-o"),  # -v evaluates a subscript
    "printf": _Risky("v", "", r"(?s:.*)%[^a-zA-Z%]*[hjlLtz]*n"),  # both set a variable
    **dict.fromkeys(SHELLS, _Risky("cis", "init-file")),
    **dict.fromkeys(("gcc", "g++", "cc", "c++", "clang", "clang++", "rustc", "javac"), _COMPILER),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _PACKAGES),
}
_SED_ADDRESS = r"(?:\d+|\$|/[^/\\\[\n]*/)"
_SED_STEP = rf"(?:{_SED_ADDRESS}(?:,\+?{_SED_ADDRESS})?)?(?:[pdq=]|s/[^/\\\[\n]*/[^/\\\n]*/[gip]*)"
_SED_SCRIPT = lazy_re(rf"{_SED_STEP}(?:; ?{_SED_STEP})*")


def _sed_only_prints(arguments: Sequence[str]) -> bool:
    script, *files = [word for word in arguments if not re.fullmatch("-[nEr]+", word)] or [""]
    return bool(_SED_SCRIPT.fullmatch(script)) and not any(word.startswith("-") for word in files)


def _awk_only_prints(arguments: Sequence[str]) -> bool:
    return not any(re.search(r"system|[|>@\\]|^-[^Fv]", word) for word in arguments)


def _names_no_output(arguments: Sequence[str]) -> bool:
    return sum(word in ("-", "--") or not word.startswith("-") for word in arguments) < 2


_CHECKS: dict[str, Callable[[Sequence[str]], bool]] = {
    "sed": _sed_only_prints,
    **dict.fromkeys(("awk", "gawk", "mawk"), _awk_only_prints),
    **dict.fromkeys(("uniq", "xxd"), _names_no_output),
    **dict.fromkeys(SHELL_BUILTINS | {"xargs"}, lambda _: False),
}


def is_risky(words: list[str], patterns: Sequence[str]) -> bool:
    name = name_of(words[0])
    if name in INERT:
        return False
    arguments = re.sub(r"(?<![^\0])-p\0no:", "-pno:", "\0".join(words[1:])).split("\0")
    if name in _CHECKS:
        return bool(patterns) or not _CHECKS[name](arguments)
    rules = [_BY_PROGRAM[key] for key in {name, pair_of(words)} if key in _BY_PROGRAM]
    if any(pattern[0] in "-*?[" for pattern in patterns):  # a file may have an option's name
        return True
    if name == "git" and arguments[0].startswith("-") and len(arguments) > 1:  # -c, -C, --exec-path and the like
        return True
    return any(_is_risky_word(word, rules) for word in arguments)


def _is_risky_word(word: str, rules: list[_Risky]) -> bool:
    if any(rule.operand and re.match(rule.operand, word) for rule in rules):
        return True
    option = word.lstrip("-").partition("=")[0]
    if not word.startswith("-") or not option or any(re.fullmatch(rule.harmless, word) for rule in rules):
        return False
    option = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|[_.]", "-", option).lower()
    if _TELLING_WORDS.intersection(option.split("-")) and not _ONLY_A_STYLE.fullmatch(option):
        return True
    if word.startswith("--"):
        known = [*_TELLING_WORDS, *_TELLING_NAMES.split(), *(name for rule in rules for name in rule.long.split())]
        return any(name.startswith(option) for name in known)
    cluster = re.split(r"[^\w#:]", word[1:])[0]
    return bool(_OUTPUT_LETTER.match(word)) or any(letter in cluster for rule in rules for letter in rule.letters)
