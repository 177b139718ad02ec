"""What the word `registries` allows, and the variables that lead package tools to our proxy."""

import configparser
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from sythoria_tui.domain.errors import SythoriaError, UsageError
from sythoria_tui.domain.hosts import Host, parse_rule
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.sandbox.system import outside
from sythoria_tui.workspace.files.text import decode
from sythoria_tui.workspace.files.whole import read_limited

# No code host and no general storage service: anyone can publish at those, and collect what is sent there.
_REGISTRIES = """
    pypi.org files.pythonhosted.org conda.anaconda.org repo.anaconda.com
    registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io
    index.crates.io static.crates.io proxy.golang.org sum.golang.org
    rubygems.org index.rubygems.org repo.maven.apache.org repo1.maven.org plugins.gradle.org
    plugins-artifacts.gradle.org api.nuget.org repo.packagist.org repo.hex.pm pub.dev
"""
COMMON_REGISTRIES = [Host(name, port) for name in _REGISTRIES.split() for port in (443, 80)]
_MIRROR_VARIABLE = lazy_re(
    r"(?:PIP|UV)_(?:(?:EXTRA_)?INDEX_URL|FIND_LINKS)|UV_(?:DEFAULT_)?INDEX|(?i:npm_config_(?:@.+:)?registry)"
    r"|CARGO_REGISTRIES_\w+_INDEX|GOPROXY"
)
_MIRROR_KEYS = {"index-url", "extra-index-url", "find-links", "index", "url", "registry"}
_NPM_SETTING = lazy_re(r"^[ \t]*((?:@[\w.-]+:)?registry|cafile)[ \t]*=[ \t]*[\"']?([^\s\"']+)", re.MULTILINE)
_GIT_PROXY = lazy_re(r"^[ \t]*proxy[ \t]*=", re.MULTILINE | re.IGNORECASE)
_URL = lazy_re(r"https?://[^\s,|\"']+", re.IGNORECASE)
_PROXY_VARIABLES = """
    HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy
    PIP_PROXY npm_config_proxy npm_config_https_proxy YARN_HTTP_PROXY YARN_HTTPS_PROXY CARGO_HTTP_PROXY
"""  # a tool's own variable also outranks a proxy in its settings file, which cannot be reached from inside
_NOT_PROXIED = "localhost,127.0.0.1,::1,0.0.0.0"


def mirrors(project: Path) -> list[Host]:
    """From the user's own settings. A file in the project never counts, as a command could have written it."""
    texts = [value for name, value in os.environ.items() if _MIRROR_VARIABLE.fullmatch(name)]
    config, cargo = _folder("XDG_CONFIG_HOME", "~/.config"), _folder("CARGO_HOME", "~/.cargo")
    shared = [*os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep), config]
    pip = ["/etc/pip.conf", "~/.pip/pip.conf", *(f"{folder}/pip/pip.conf" for folder in shared)]
    for text in _texts(project, *pip, os.environ.get("PIP_CONFIG_FILE")):
        with suppress(configparser.Error):
            (ini := configparser.RawConfigParser(strict=False)).read_string(text)
            texts += _mirror_values({name: dict(section) for name, section in ini.items()})
    uv = [*(f"{folder}/uv/uv.toml" for folder in ("/etc", *shared)), os.environ.get("UV_CONFIG_FILE")]
    for text in _texts(project, *uv, f"{cargo}/config.toml", f"{cargo}/config"):
        with suppress(ValueError, RecursionError):
            texts += _mirror_values(tomllib.loads(text))
    for text in _texts(project, f"{config}/go/env"):
        texts += re.findall(r"^GOPROXY=.*", text, re.MULTILINE)
    texts += _npm_settings(project).values()
    return list(dict.fromkeys(host for text in texts for url in _URL.findall(text) if (host := _host(url))))


def proxy_variables(port: int, project: Path) -> dict[str, str]:
    address = f"http://127.0.0.1:{port}"
    variables = dict.fromkeys(_PROXY_VARIABLES.split(), address) | dict.fromkeys(("NO_PROXY", "no_proxy"), _NOT_PROXIED)
    variables["NODE_USE_ENV_PROXY"] = "1"
    given = {name.lower() for name in os.environ}
    for name, value in _npm_settings(project).items():  # ~/.npmrc holds tokens too, so it is hidden
        if f"npm_config_{name}" not in given:
            variables[f"npm_config_{name}"] = re.sub(r"(?<=://)[^/]*@", "", value)
    settings = _texts(
        project, "/etc/gitconfig", "~/.gitconfig", _folder("XDG_CONFIG_HOME", "~/.config") + "/git/config"
    )
    if any(map(_GIT_PROXY.search, settings)) and (place := os.environ.get("GIT_CONFIG_COUNT") or "0").isdecimal():
        variables |= {f"GIT_CONFIG_KEY_{place}": "http.proxy", f"GIT_CONFIG_VALUE_{place}": address}
        variables["GIT_CONFIG_COUNT"] = str(int(place) + 1)
    return variables


def _npm_settings(project: Path) -> dict[str, str]:
    name = os.environ.get("NPM_CONFIG_USERCONFIG") or _folder("npm_config_userconfig", "~/.npmrc")
    return {key: value for text in _texts(project, name) for key, value in _NPM_SETTING.findall(text)}


def _folder(variable: str, usual: str) -> str:
    return os.environ.get(variable) or usual


def _texts(project: Path, *names: str | None) -> Iterator[str]:
    for name in outside([project], [os.path.expanduser(name) for name in names if name]):
        with suppress(OSError, SythoriaError):
            yield decode(read_limited(Path(name), 1 << 20)).replace("\0", "")


def _mirror_values(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _mirror_values(inner, name.lower().replace("_", "-"))
    elif isinstance(value, list):
        for inner in value:
            yield from _mirror_values(inner, key)
    elif isinstance(value, str) and key in _MIRROR_KEYS:
        yield value


def _host(url: str) -> Host | None:
    try:
        parts = urlsplit(url)
        rule = parse_rule(str(Host(parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))))
    except (ValueError, UsageError):
        return None
    return None if rule.subdomains else rule.host
