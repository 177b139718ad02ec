"""Where the user's files are kept."""

from pathlib import Path

import platformdirs

_APP = "sythoria"


def config_folder() -> Path:
    return platformdirs.user_config_path(_APP, appauthor=False)


def data_folder() -> Path:
    return platformdirs.user_data_path(_APP, appauthor=False)


def checks_folder() -> Path:
    """Where a model's versions of the tests wait while a check runs as it was."""
    return data_folder() / "checks"


def cache_folder() -> Path:
    return platformdirs.user_cache_path(_APP, appauthor=False)


def log_folder() -> Path:
    return platformdirs.user_log_path(_APP, appauthor=False)
