"""What a test may need of the machine. Without it the test is skipped, or fails where REQUIRE_ALL_TESTS is set."""

import functools
import importlib.util
import os
import shutil
import ssl
import subprocess
import sys

import httpx
import pytest
import truststore

_MODEL_HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")


def require(*things):
    """Each is a program, a module as `import NAME`, "sandbox" or "model hub"."""
    if "sandbox" in things and sys.platform != "linux":
        pytest.skip("the sandbox needs Linux")
    if reason := next(filter(None, map(_lack, things)), ""):
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(reason)


@functools.cache
def _lack(thing):
    if thing == "sandbox":
        return _lack("bwrap") or _lack("nsenter") or _why_no_namespaces()
    if thing == "model hub":
        return _why_offline()
    if thing.startswith("import "):
        return "" if importlib.util.find_spec(name := thing.split()[1]) else f"the module {name} is not installed"
    return "" if shutil.which(thing) else f"{thing} is not installed"


def _why_no_namespaces():
    tried = subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"], capture_output=True, text=True)
    return f"bubblewrap cannot start here: {tried.stderr.strip()}" if tried.returncode else ""


def _why_offline():
    try:
        httpx.head(_MODEL_HUB, timeout=10, verify=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    except httpx.HTTPError as error:
        return f"{_MODEL_HUB} cannot be reached: {error}"
    return ""
