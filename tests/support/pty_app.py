"""The app as a process on a pseudo-terminal, with every byte that it draws."""

import os
import select
import signal
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress

from tests.support.jobs import end_jobs, processes


class PtyApp:
    def __init__(self, project, flags, size=(80, 24), **variables):
        self.outer, self.inner = os.openpty()
        termios.tcsetwinsize(self.inner, size[::-1])
        self.modes, self.output = termios.tcgetattr(self.inner), bytearray()
        streams = {"stdin": self.inner, "stdout": self.inner, "stderr": self.inner}
        environment = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        environment |= {"TERM": "xterm-256color", "SYTHORIA_DISCOVERY": "off"} | variables
        self._home = variables.get("HOME")
        command = [sys.executable, "-m", "sythoria_tui", *flags]
        self.process = subprocess.Popen(command, cwd=project, env=environment, start_new_session=True, **streams)
        self._drawn = threading.Condition()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.wait()
        end_jobs()
        for pid in processes(self._home) if self._home else ():  # with a home of its own, its jobs are listed there
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        os.close(self.outer)
        os.close(self.inner)

    def _read(self):
        while True:
            ended = self.process.poll() is not None
            if select.select([self.outer], [], [], 0.05)[0]:
                with self._drawn:
                    self.output += os.read(self.outer, 65536)
                    self._drawn.notify_all()
            elif ended:
                return

    def wait(self):
        code = self.process.wait(60)
        self._reader.join()
        return code

    def type(self, text):
        os.write(self.outer, text.encode())

    def sees(self, text, since=0):
        with self._drawn:
            assert self._drawn.wait_for(lambda: self.output.find(text.encode(), since) >= 0, 60), text

    def milliseconds(self, act, text):
        """From the act until the text is drawn."""
        since, start = len(self.output), time.perf_counter()
        act()
        self.sees(text, since)
        return (time.perf_counter() - start) * 1000

    def megabytes(self):
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024
