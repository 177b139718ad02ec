"""The log file. The command line starts it; an SDK host gets the records through `logging` as usual."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import QueueHandler, QueueListener, RotatingFileHandler
from pathlib import Path
from queue import SimpleQueue

from sythoria_tui.domain.text import printable, redacted
from sythoria_tui.folders import log_folder

_LARGEST_FILE, _OLDER_FILES = 1 << 20, 3


def log_file() -> Path:
    return log_folder() / "sythoria.log"


def start_log(debug: bool, secrets: Callable[[], Iterable[str]]) -> Callable[[], None]:
    """A thread writes, so that no record blocks the event loop. Returns what writes the rest and stops it."""
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    queue, file = QueueHandler(records), _PrivateFile(log_file(), "a", _LARGEST_FILE, _OLDER_FILES, "utf-8", delay=True)
    queue.setFormatter(_WithoutKeys(secrets))
    writer, logger = QueueListener(records, file), logging.getLogger(__package__)
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    logger.addHandler(queue)
    writer.start()

    def stop() -> None:
        logger.removeHandler(queue)
        writer.stop()
        with suppress(OSError):  # a full disk
            file.close()

    return stop


class _WithoutKeys(logging.Formatter):
    def __init__(self, secrets: Callable[[], Iterable[str]]) -> None:
        super().__init__("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return printable(redacted(super().format(record), self._secrets()))


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.close(os.open(self.baseFilename, os.O_CREAT, 0o600))
        return super()._open()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """A log that cannot be written must not print over the app."""
