import os

import pytest

from tests.support.jobs import jobs  # noqa: F401
from tests.support.model_server import ModelServer
from tests.support.needs import require

PROVIDER_VARIABLES = ("_API_KEY", "_API_TOKEN")
VENDORS = (
    "OPENAI_",
    "ANTHROPIC_",
    "AZURE_",
    "AWS_REGION",
    "AWS_DEFAULT",
    "AWS_BEARER",
    "GOOGLE_",
    "CLOUD_ML",
    "OLLAMA_",
)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        require(*marker.args)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder with no keys, so that no test sees or changes the developer's own."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("XDG_", "SYTHORIA_", "CLAUDE_", "GIT_DIR", "NO_COLOR", *VENDORS)) or name.endswith(
            PROVIDER_VARIABLES
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.null.Keyring")
    monkeypatch.setenv("SYTHORIA_DISCOVERY", "off")
    monkeypatch.delenv("DBUS_SESSION_BUS_ADDRESS", raising=False)  # or jobs would notify the developer
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "app.py").write_text("def add(a, b):\n    return a - b\n")
    return folder


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
