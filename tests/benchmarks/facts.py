"""How many of 20 planted facts outlive :compact, beside plain truncation: python -m tests.benchmarks.facts

Ten facts are said by the user, five by the assistant, and five stand in files that it reads. A scripted server plays
the assistant. A fact is held if its value stands in the next request. Truncation keeps the newest whole messages.

Two scripts write the summaries. One forgets every fact, which shows what holds whatever the writer does. The other
notes every fact that it is shown, which shows what the best writer could keep. With --local FILE.gguf a real model
writes them. On a CPU, make the conversation short: --talk 0 --windows 4096.
"""

import argparse
import asyncio
import random
import tempfile
import time
from pathlib import Path

from sythoria_tui.context.messages import Item
from sythoria_tui.domain.entries import MessageEntry, Sent, full_text
from sythoria_tui.protocol.requests import Inspect
from tests.support.model_server import ModelServer, calls, script
from tests.support.sessions import chatting

FACTS = [
    ("user", "The staging server listens on port {}.", "48213"),
    ("assistant", "The crash comes from the function {}.", "flush_ledger"),
    ("user", "Never edit the file {}.", "legacy_tax.py"),
    ("file", "RETRY_LIMIT = {}", "7351"),
    ("user", "Our work goes on the branch {}.", "fix-rounding"),
    ("assistant", "The bug came in with commit {}.", "9fc41ab"),
    ("user", "The ticket for this is {}.", "PAY-2291"),
    ("file", "QUEUE_NAME = '{}'", "refunds-eu"),
    ("user", "We must stay on Postgres {}.", "14.11"),
    ("assistant", "The failing test is {}.", "test_half_cent"),
    ("user", "Run the tests with {}.", "make quickcheck"),
    ("file", "CACHE_SECONDS = {}", "86211"),
    ("user", "The release is due on {}.", "2031-03-17"),
    ("assistant", "We decided to round with {}.", "ROUND_HALF_EVEN"),
    ("user", "Logs belong in {}.", "/var/log/tally"),
    ("file", "BUCKET = '{}'", "tally-archive"),
    ("user", "The feature flag is called {}.", "exact_cents"),
    ("assistant", "The slow query needs an index on {}.", "settled_at"),
    ("user", "An invoice has at most {} lines.", "6400"),
    ("file", "AUDIT_TABLE = '{}'", "audit_trail_v3"),
]
TALK = [
    "Small functions are easier to test than large ones.",
    "A clear name often saves a comment.",
    "It helps to read the callers before changing anything.",
    "Errors should be handled close to where they arise.",
    "A change is easier to review when it does one thing.",
    "Measuring first keeps us from tuning the wrong part.",
]


async def converse(chat, server, project, sentences):
    pick = random.Random(0)

    def talk(number):
        return " ".join(pick.choices(TALK, k=number))

    for place, (source, sentence, value) in enumerate(FACTS):
        fact, answer = sentence.format(value), talk(sentences) or "Noted."
        if source == "file":
            comments = [f"# {talk(1)}\n" for _ in range(sentences)]
            (project / f"settings{place}.py").write_text("".join([*comments, f"{fact}\n", *comments]))
            server.respond = script(calls("read_file", path=f"settings{place}.py"), answer)
            await chat.send(f"Read settings{place}.py.")
        elif source == "assistant":
            server.respond = script(f"{fact} {talk(sentences)}")
            await chat.send("What did you find?")
        else:
            server.respond = script(answer)
            await chat.send(f"{fact} {talk(sentences // 10)}")


def held(text, source=None):
    return sum(value in text for kind, _, value in FACTS if source in (None, kind))


def truncated(messages, tokens):
    kept = []
    for message in reversed(messages):
        if (tokens := tokens - Item(message).size.tokens) < 0:
            break
        kept.append(full_text(message))
    return "\n".join(kept)


def forgetful(seen):
    return "We worked on the project."


def faithful(seen):
    return "\n".join(f"- {fact}" for _, form, value in FACTS if (fact := form.format(value)) in seen.text)


async def measure(project, window, summarize, options):
    with ModelServer(window=window, summarize=summarize) as server:
        # Under the chat's name, the writer gets the very request that the chat's own model would.
        name = options.local and Path(options.local).stem
        writer = {"model": name, "summary_provider": "local", "summary_model": options.local} if name else {}
        async with chatting(project, server.settings(**writer)) as chat:
            await converse(chat, server, project, window // 200 if options.talk is None else options.talk)
            messages, start = await chat.entries(MessageEntry), time.monotonic()
            await chat.send(":compact")
            seconds, summary = time.monotonic() - start, await chat.send(":summary")
            await chat.send("Go on.")
            parts = dict((await chat.ask(Inspect((await chat.entries(Sent))[-1].seq))).parts)
    text, history = server.requests[-1].text, parts["summary turn"] + parts["messages"]
    by_source = ", ".join(f"{held(text, source)} {source}" for source in ("user", "assistant", "file"))
    whole = sum(Item(message).size.tokens for message in messages)
    print(f"{name or summarize.__name__}, window {window:,}, {whole:,} tokens said, :compact took {seconds:.0f} s")
    print(f"  ours, in {history:,} tokens: {held(text)} ({by_source}); the summary alone: {held(summary)}")
    for tokens in (history, history + parts["free"]):
        print(f"  truncation to {tokens:,} tokens: {held(truncated(messages, tokens))}")
    if options.local:
        print(summary)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, nargs="+", default=[4096, 8192, 32_768])
    parser.add_argument("--talk", type=int, help="sentences of idle talk in each answer (default: window / 200)")
    parser.add_argument("--local", metavar="FILE")
    arguments = parser.parse_args()
    for size in arguments.windows:
        for scripted in (forgetful,) if arguments.local else (forgetful, faithful):
            with tempfile.TemporaryDirectory() as folder:
                asyncio.run(measure(Path(folder), size, scripted, arguments))
