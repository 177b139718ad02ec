"""The differences between two git trees."""

from dataclasses import dataclass

from sythoria_tui.workspace.git.runner import Git


@dataclass(frozen=True)
class Difference:
    old: str  # empty for a new file
    new: str  # empty for a deleted one


def differences(git: Git, before: str, after: str) -> list[Difference]:
    options = ("--find-renames", "-l1000", "--ignore-submodules=all", "--name-status")
    fields = iter(git.fields("diff-tree", "-z", "-r", *options, before, after, "--"))
    found = []
    for letter in fields:
        path = next(fields)
        new = next(fields) if letter[0] == "R" else path
        found.append(Difference("" if letter == "A" else path, "" if letter == "D" else new))
    return found
