"""A context engine without a session around it: the test appends what the model and the tools would."""

from contextlib import asynccontextmanager

from sythoria_tui.context.engine import ContextEngine
from sythoria_tui.context.transcript import Transcript
from sythoria_tui.domain.entries import Preamble
from sythoria_tui.domain.model import Completion, ReadyModel, TextDelta, Window
from sythoria_tui.domain.records import Conversation
from sythoria_tui.domain.settings import Settings
from sythoria_tui.store.sqlite import SqliteStore


class Summarizer:
    async def stream(self, request):
        yield TextDelta("The gist of it.")
        yield Completion()


class BareAgent:
    def __init__(self, store, model, preamble, settings):
        self.model = model
        self.preamble, self.project = preamble, None
        self.spent, self.remarks = [], []
        record = Conversation(id="chat", root="chat", project="", created=0)
        self.transcript = Transcript(store, record, lambda entry: None, stored=False)
        self.engine = ContextEngine(self.transcript, settings, self)

    async def request(self):
        return await self.engine.prepare(self.model, self.preamble, turn=0, allow_calls=True)

    async def summary_model(self):
        return self.model

    async def reread(self, path):
        return None

    def live_work(self):
        return ["task x: running"]

    async def before_compaction(self, trigger, focus):
        pass

    async def remark(self, text):
        self.remarks.append(text)

    remark_once = remark

    def doing(self, activity, phase=""):
        pass

    def spend(self, usage):
        self.spent.append(usage)

    def changed(self):
        pass


@asynccontextmanager
async def bare_run(provider, window, **settings):
    store = SqliteStore()
    model = ReadyModel(provider, "scripted", Window(window))
    run = BareAgent(store, model, Preamble(system="Be exact. " * 100), Settings(**settings))
    try:
        yield run
    finally:
        await run.engine.drop_summary()
        await store.close()
