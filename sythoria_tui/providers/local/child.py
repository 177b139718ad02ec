"""The child process. It reads one job from its input, and ends when that input closes, as it does if the app dies."""

import json
import os
import sys
import threading
from pathlib import Path

MESSAGE = "sythoria: "
_PROMPT_CACHE_MIB = 1024  # holds other runs' prompts while they take turns; llama.cpp would take 8 GiB


def _main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    if "convert" in job:
        _convert(**job["convert"])
    else:
        _serve(**job["serve"])


def _end_with_parent() -> None:
    """Call it after the imports: on Windows, numpy's hangs while another thread reads a piped input."""

    def watch() -> None:
        os.read(0, 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _say(message: object) -> None:
    os.write(1, f"\n{MESSAGE}{message}\n".encode())  # a line of its own, whatever llama.cpp is logging


def _convert(folder: str, weights: list[str], target: str) -> None:
    from sythoria_tui.providers.local.convert import convert

    _end_with_parent()
    convert(Path(folder), weights, Path(target), lambda done, total: _say(100 * done // total))
    _say("done")


def _serve(path: str, alias: str, key: str, window: int, template: str, sampling: dict[str, float]) -> None:
    import xllamacpp

    _end_with_parent()
    params = xllamacpp.CommonParams()
    params.model.path = path
    params.model_alias = {alias}
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    params.ui = params.endpoint_slots = False
    params.verbosity = 1  # errors only
    params.n_ctx, params.n_parallel = window, 1  # more slots would share the window; with one, requests queue
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    params.chat_template = template
    params.enable_reasoning = 0  # on a laptop it would take minutes a step
    for name, value in sampling.items():
        setattr(params.sampling, name, value)
    if hasattr(os, "sched_getaffinity") and (allowed := len(os.sched_getaffinity(0))) < (os.cpu_count() or 0):
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = allowed  # llama.cpp counts every core
    server = xllamacpp.Server(params)
    _say(server.listening_address)
    # Nobody reads the pipe from here on, and a full one would stall the server.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    threading.Event().wait()


if __name__ == "__main__":
    _main()
