import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.support.repositories import Checkout
from tests.support.sessions import prose

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(project, server, tmp_path, source):
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
        )
        requirement = next(tmp_path.glob("*.whl"))
    else:
        files = [ROOT / "pyproject.toml", ROOT / "README.md", ROOT / ".gitignore", *(ROOT / "sythoria_tui").rglob("*")]
        Checkout.new(
            tmp_path / "clone",
            {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in files if path.is_file()},
        )
        requirement = f"git+{(tmp_path / 'clone').as_uri()}"
    target = tmp_path / "installed"
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", *install, requirement], check=True)

    def run(*command):
        variables = os.environ | {"PYTHONPATH": str(target)}
        return subprocess.check_output(
            [sys.executable, *command], cwd=project, env=variables, stdin=subprocess.DEVNULL, text=True
        )

    assert run("-c", "import sythoria_tui; print(sythoria_tui.__file__)").startswith(str(target))
    server.window = 4096  # so that the vocabulary is needed
    assert run(target / "bin/sythoria", *server.flags(), "-p", prose(1, 5000)) == "Done.\n"
    assert all((target / "sythoria_tui" / name).exists() for name in ("py.typed", "providers/local/smollm2.jinja"))


def test_every_library_that_we_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
    declared = {re.match(r"[\w-]+", line)[0].lower() for line in project["dependencies"] + extras}
    source = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "sythoria_tui").rglob("*.py"))
    imported = set(re.findall(r"^ *(?:import|from(?= \S+ import )) (\w+)", source, re.MULTILINE))
    homes = packages_distributions()
    libraries = imported - sys.stdlib_module_names - {"sythoria_tui"}
    assert [name for name in libraries if not {home.lower().replace("_", "-") for home in homes[name]} & declared] == []


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("ui.app", "sqlite3 session ui.board ui.chat.feed ui.chat.markdown"),
        ("job_process.running", "textual features.builds.building features.goal.check"),
    ],
)
def test_a_launch_imports_only_what_it_needs(first, later):
    program = f"import sys, sythoria_tui.cli, sythoria_tui.config.load, sythoria_tui.{first}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).replace("sythoria_tui.", "").split()
    heavy = ("httpx", "tiktoken", "mcp", "keyring", "genai_prices", *later.split())
    assert [name for name in loaded if name.startswith(heavy)] == []


def test_every_pattern_that_waits_for_its_first_use_compiles():
    program = """
import importlib, pathlib, sythoria_tui.domain.patterns as patterns
made, lazy_re = [], patterns.lazy_re
patterns.lazy_re = lambda *given: made.append(lazy_re(*given)) or made[-1]
for path in pathlib.Path("sythoria_tui").rglob("*.py"):
    if "import lazy_re" in path.read_text("utf-8"):
        importlib.import_module(".".join(path.with_suffix("").parts))
print(len([each.groups for each in made]))
"""
    assert int(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT)) > 100
