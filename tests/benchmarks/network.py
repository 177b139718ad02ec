"""What the sandbox's proxy costs, and whether real package tools work through it. All servers are on loopback.

Run: python -m tests.benchmarks.network [download|clients]
"""

import asyncio
import hashlib
import io
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, script
from tests.support.repositories import Checkout
from tests.support.sessions import chatting, shell
from tests.support.sites import isolate

SIZE, ROUNDS, MOST_RATIO, MOST_GROWTH = 200 << 20, 5, 1.5, 50 << 20
HOST = "packages.test"
SERVE = """import sys, pathlib; from tests.support.sites import *
tls = certificate(pathlib.Path(sys.argv[1]), "packages.test")[0]
with site(sys.argv[1]) as plain, site(sys.argv[1], tls) as secure: print(plain.port, secure.port, flush=True); input()
"""


@asynccontextmanager
async def sandboxed(project, *hosts):
    project.mkdir(exist_ok=True)
    with ModelServer() as model:
        async with chatting(project, model.settings(auto=True, allow_hosts=hosts)) as chat:

            async def run(command):
                model.respond = script(shell(command))
                await chat.send("Go.")
                return model.requests[-1].said("tool")[-1]

            yield run


async def download(folder, files, plain, secure):
    with (files / "large").open("wb") as large:
        large.writelines([os.urandom(1 << 20)] * (SIZE >> 20))
    (files / "small").write_bytes(os.urandom(1 << 20))
    saved, met = folder / "download" / "saved", []
    curl = f"curl -sSf --cacert {files}/authority.crt -w '%{{time_total}} %{{size_download}}\\n'"
    async with sandboxed(folder / "download", HOST, f"localhost:{plain}") as run:
        await run("true")
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        for url in (f"https://{HOST}:{secure}", f"http://{HOST}:{plain}", f"http://localhost:{plain}"):
            get, ratios = f"{curl} -o {saved} {url}/large; rm {saved}", []
            unproxied = get.replace(
                "curl", f"curl --resolve {HOST}:{secure}:127.0.0.1 --resolve {HOST}:{plain}:127.0.0.1", 1
            )
            for _ in range(ROUNDS):
                direct, inside = subprocess.getoutput(unproxied).split(), (await run(get)).split()
                assert int(direct[1]) == int(inside[1]) == SIZE
                ratios.append(float(inside[0]) / float(direct[0]))
            met.append((ratio := statistics.median(ratios)) <= MOST_RATIO)
            print(f"200 MB from {url}: {ratio:.2f} times as long as the {float(direct[0]):.2f} s without the sandbox")
        many = f"-Z --parallel-immediate --parallel-max 100 'https://{HOST}:{secure}/small?[1-100]' -o 'part#1'"
        whole = (await run(f"{curl} --limit-rate 2M {many}; rm part*")).count(f" {1 << 20}\n")
        growth = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10) - before
    print(f"{whole} of 100 downloads at once arrived whole; peak memory grew by {growth >> 20} MB in all")
    return all(met) and whole == 100 and growth <= MOST_GROWTH


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return content


def zipped(entries):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in entries.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred(entries):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in entries.items():
            (entry := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def publish(files, url):
    """One package for each tool. Each holds the word `fetched`."""
    about = {"METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n", "RECORD": ""}
    about["WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    wheel = {"tiny.py": "fetched"} | {f"tiny-1.0.dist-info/{name}": text for name, text in about.items()}
    put(files / "simple/tiny/tiny-1.0-py3-none-any.whl", zipped(wheel))
    package = {"name": "tiny", "version": "1.0.0"}
    put(files / "npm/tiny.tgz", tarred({"package/package.json": json.dumps(package), "package/index.js": "fetched"}))
    versions = {"1.0.0": package | {"dist": {"tarball": f"{url}/npm/tiny.tgz"}}}
    put(files / "npm/tiny", json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))
    source = {"Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"\n', "src/lib.rs": "// fetched"}
    crate = put(files / "crates/tiny/1.0.0/download", tarred({f"tiny-1.0.0/{n}": text for n, text in source.items()}))
    put(files / "index/config.json", json.dumps({"dl": f"{url}/crates"}))
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    put(files / "index/ti/ny/tiny", json.dumps(entry))
    module = files / "go/example.test/tiny/@v"
    put(module / "v1.0.0.info", '{"Version": "v1.0.0"}')
    put(module / "v1.0.0.mod", "module example.test/tiny\n")
    put(module / "v1.0.0.zip", zipped({"example.test/tiny@v1.0.0/tiny.go": "package tiny // fetched"}))
    Checkout.new(files / "repository", {"tiny": "fetched"}).git("update-server-info")


async def clients(folder, files, plain, secure):
    """Each finds its mirror in the user's own settings, and only `registries` is allowed."""
    home, url, authority = Path.home(), f"https://{HOST}:{secure}", str(files / "authority.crt")
    publish(files, url)
    put(home / ".config/pip/pip.conf", f"[global]\nindex-url = {url}/simple\ncert = {authority}\n")
    put(home / ".config/uv/uv.toml", f'[[index]]\nurl = "{url}/simple"\ndefault = true\n')
    put(home / ".npmrc", f"registry={url}/npm/\ncafile={authority}\n")
    put(home / ".config/go/env", f"GOPROXY={url}/go\nGOSUMDB=off\n")
    mirror = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+{url}/index/"\n'
    put(home / ".cargo/config.toml", f'{mirror}[http]\ncainfo = "{authority}"\n')
    os.environ.update(
        dict.fromkeys(("SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"), authority)
    )
    commands = {
        "pip": f"{sys.executable} -m pip install -q --disable-pip-version-check -t lib tiny && cat lib/tiny.py",
        "uv": f"uv pip install -q --python {sys.executable} --target lib tiny && cat lib/tiny.py",
        "npm": "echo {} >package.json && npm install --no-audit tiny && cat node_modules/tiny/index.js",
        "cargo": "cargo init -q --vcs none && cargo add -q tiny && cargo fetch -q && cat ~/.cargo/*/src/*/tiny*/src/*",
        "go": "go mod init app && go mod download example.test/tiny@v1.0.0 && cat $(go env GOMODCACHE)/example*/*/*.go",
        "curl": f"curl -sSf {url}/repository/tiny",
        "git": f"git clone -q {url}/repository/.git copy && cat copy/tiny",
    }
    met = []
    async with sandboxed(folder / "clients", "registries") as run:
        for name, command in commands.items():
            if name != "pip" and not shutil.which(name):
                print(f"{name}: not installed")
                continue
            said = await run(f"mkdir by-{name} && cd by-{name} && {command}")
            met.append("fetched" in said and said.endswith("[exit code 0]") and "refused" not in said)
            print(f"{name}: {'works' if met[-1] else said}")
    return all(met)


async def main(folder, parts):
    (files := folder / "files").mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", SERVE, files], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        try:
            ports = [*map(int, server.stdout.readline().split())]
            return all(
                [await {"download": download, "clients": clients}[part](folder, files, *ports) for part in parts]
            )
        finally:
            server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, pytest.MonkeyPatch.context() as patch:
        isolate(patch, {HOST: "127.0.0.1"})
        os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
        for variable in list(os.environ):
            if variable.upper().startswith(("XDG_", "PIP_", "UV_", "NPM_", "CARGO_", "GOP", "GOS", "GOM", "NODE_")):
                del os.environ[variable]
        os.environ["HOME"] = f"{name}/home"
        os.mkdir(f"{name}/home")
        sys.exit(not asyncio.run(main(Path(name).resolve(), sys.argv[1:] or ["download", "clients"])))
