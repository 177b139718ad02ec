"""What the sandbox needs of the machine, and how to mend what is missing."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.text import one_line

_PACKAGES = {"bwrap": "bubblewrap", "nsenter": "util-linux", "unshare": "util-linux"}
_APPARMOR = (
    "AppArmor restricts user namespaces, as on Ubuntu 24.04. Load its profile for bubblewrap: "
    "sudo apt install apparmor-profiles && "
    "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", _APPARMOR),
    ("kernel.unprivileged_userns_clone", "0", "Allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1"),
    ("user.max_user_namespaces", "0", "Allow user namespaces: sudo sysctl user.max_user_namespaces=15000"),
)
_OTHERWISE = (
    "It needs unprivileged user namespaces, which a container's own rules often forbid. On Ubuntu 24.04, load "
    "the AppArmor profile bwrap-userns-restrict, from the package apparmor-profiles."
)


class Unavailable(SythoriaError):
    """Why commands cannot be confined, and how to mend it. The message goes on from a colon."""


def program(name: str, writable: Sequence[Path]) -> str:
    """The program on PATH, but never one that a confined command could have put there."""
    for folder in outside(writable, os.get_exec_path()):
        if (found := shutil.which(name, path=folder)) and outside(writable, [found]):
            return found
    package = _PACKAGES.get(name, name)
    raise Unavailable(f"{name} is not on PATH. Install the package {package}, as with: sudo apt install {package}")


def outside(writable: Sequence[Path], names: Sequence[str]) -> list[str]:
    def is_outside(name: str) -> bool:
        return not any(Path(path).is_relative_to(each) for path in (name, os.path.realpath(name)) for each in writable)

    return [name for name in names if os.path.isabs(name) and is_outside(name)]


def outer_environment(writable: Sequence[Path]) -> dict[str, str]:
    """For the programs that set the sandbox up, which must load nothing that a command could have written."""
    libraries = outside(writable, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return {"LD_LIBRARY_PATH": os.pathsep.join(libraries)} if libraries else {}


def refusal(said: str, switches: Path = Path("/proc/sys")) -> Unavailable:
    """For a sandbox that did not start."""
    cause = f"bubblewrap did not start ({one_line(said, 300) or 'it gave no reason'})."
    for name, value, advice in _SWITCHES:
        with suppress(OSError):
            if switches.joinpath(*name.split(".")).read_text().strip() == value:
                return Unavailable(f"{cause} {advice}")
    return Unavailable(f"{cause} {_OTHERWISE}")
