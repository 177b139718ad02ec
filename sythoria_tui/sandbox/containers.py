"""Stands in for docker and its like when a script in a worktree starts one.

Their service mounts volumes from outside the command's view, where the project's path holds the user's own files.
This file is also run by itself, as `containers.py PROJECT WORKTREE PROGRAM ARGUMENT...`.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

PROGRAMS = ("docker", "docker-compose", "podman", "podman-compose", "nerdctl")


def with_stand_ins(environment: Mapping[str, str], top: Path, tree: Path, python: Sequence[str]) -> dict[str, str]:
    folder, path = tree.with_name("stand-ins"), environment.get("PATH", os.defpath)
    found = {name: real for name in PROGRAMS if (real := shutil.which(name, path=path))}
    for name, real in found.items():
        if not (script := folder / name).exists():
            folder.mkdir(exist_ok=True)
            words = shlex.join([*python, os.path.realpath(__file__), str(top), str(tree), real])
            (draft := folder / os.urandom(4).hex()).write_bytes(os.fsencode(f'#!/bin/sh\nexec {words} "$@"\n'))
            draft.chmod(0o700)
            draft.replace(script)
    return {**environment, "PATH": f"{folder}{os.pathsep}{path}"} if found else {**environment}


def _run(top: str, tree: str, *command: str) -> None:
    in_project = re.compile(rf"(?:(?<![\w./-])|(?<=^-v)){re.escape(top)}(?![^/:,\s\"'])")

    def bent(text: str) -> str:
        return in_project.sub(lambda _: tree, text)

    os.chdir(bent(os.getcwd()))
    os.execve(command[0], [command[0], *map(bent, command[1:])], {k: bent(v) for k, v in os.environ.items()})


if __name__ == "__main__":
    _run(*sys.argv[1:])
