"""Looks at processes, any of which may end while it is being looked at."""

from contextlib import suppress

import psutil


def is_alive(process):
    """Takes a process or its id. One that has ended is not alive, whether or not its parent has noticed."""
    try:
        process = process if isinstance(process, psutil.Process) else psutil.Process(int(process))
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def descendants(pid=None):
    """The command line of each living process below this one, or below `pid`."""
    found = {}
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found[process] = process.cmdline()
    return found
