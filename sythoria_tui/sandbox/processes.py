"""Starting a program so that nothing of it outlives its end, or ours."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from sythoria_tui.domain.confinement import Launch

KEEPER = str(Path(__file__).with_name("keeper.py"))
# The interpreter itself and none of its packages, as those of a virtual environment may lie in the project.
PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
RELEASING = -2  # as `report`: what the program leaves running when it ends by itself goes on


def guarded(program: Sequence[str], report: int = -1) -> list[str]:
    """A command line that runs the program under a keeper. Start it directly, in a new session; SIGTERM stops it.

    The program gets the same streams, folder and environment. Windows has no keeper.
    """
    if sys.platform == "win32":
        return list(program)
    return [*PYTHON, KEEPER, str(os.getpid()), str(report), *program]


class Ending(NamedTuple):
    code: int  # negative for a signal
    left_processes: bool = False


class Process:
    """A guarded program with no input, whose output and errors are one pipe. On Windows it is a line for cmd.exe."""

    def __init__(self, launch: Launch) -> None:
        program, folder, environment, descriptors, *_ = launch
        windows = sys.platform == "win32"
        self._stopping = launch.stopping
        self._report, report = os.pipe()
        with ExitStack() as unless_started:
            unless_started.callback(os.close, self._report)
            with open(report, "wb"):
                self._popen = subprocess.Popen(
                    program[0] if windows else guarded(program, report),
                    shell=windows,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    bufsize=0,
                    pass_fds=() if windows else (report, *descriptors),
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            unless_started.pop_all()
        assert self._popen.stdout
        self.pipe, self.pid = self._popen.stdout, self._popen.pid

    def wait(self) -> Ending:
        """Blocks until the program and all that it started have ended. Call it once."""
        with open(self._report, "rb") as report:
            code, said = self._popen.wait(), report.read().split()
        return Ending(int(said[0]), said[1] == b"1") if said else Ending(code)

    def stop(self) -> None:
        self._stopping()
        if sys.platform == "win32":
            import psutil

            with suppress(psutil.Error):
                for member in psutil.Process(self._popen.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        member.kill()
        self._popen.terminate()
