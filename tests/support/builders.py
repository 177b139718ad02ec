"""Scripts for a coordinator and its builders."""

import re
import threading
import time

from tests.support.model_server import Answer, calls, script


def item(title, **more):
    return {"title": title, "prompt": f"Build <{title}>.", **more}


def build(*items):
    return calls("build", items=list(items))


def write(path, content="x"):
    return calls("write_file", path=path, content=content)


def whose(seen):
    found = re.match(r"Build <(.+?)>", seen.said("user")[0])
    return found[1] if found else "chat"


def crew(**scripts):
    """Each script is a list of answers. A builder without one writes a file named after its item."""
    chosen = {name: script(*answers) for name, answers in scripts.items()}

    def respond(seen):
        if (name := whose(seen)) in chosen:
            return chosen[name](seen)
        return "Done." if seen.said("tool") or name == "chat" else write(f"{name}.txt", name)

    return respond


def once(condition, answer):
    """The answer, held back until the condition is true."""
    answer = Answer(answer) if isinstance(answer, str) else answer
    held = Answer(answer.text, answer.calls, gate=threading.Event())

    def watch():
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.01)
        held.gate.set()

    threading.Thread(target=watch, daemon=True).start()
    return held


def asked(server, name):
    return [seen for seen in server.requests if whose(seen) == name]


def items(chat):
    return {each.text: each for event in chat.of("team") for each in event.items}


def states(chat):
    return {text: each.state for text, each in items(chat).items()}
