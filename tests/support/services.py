"""Stand-ins for the four wire protocols. Each refuses a request that breaks its service's rules."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field

from sythoria_tui.agent.outages import Outages
from sythoria_tui.agent.outgoing import for_agent
from sythoria_tui.domain.model import (
    Completion,
    Message,
    ReadyModel,
    ReasoningDelta,
    Request,
    Retrying,
    TextDelta,
    ToolSpec,
    Window,
)
from tests.support.loopback import Answer

READ = ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def request(*messages, **fields):
    defaults = {"model": "m", "system": "Be brief.", "max_output": 100, "window": 4096, "tools": (READ,)}
    return Request(messages=messages or (Message("user", "Hi"),), **defaults | fields)


class Heard:
    """The chunks of one stream, and the transcript's message for them."""

    def __init__(self, chunks):
        self.text = "".join(chunk.text for chunk in chunks if isinstance(chunk, TextDelta))
        self.reasoning = "".join(chunk.text for chunk in chunks if isinstance(chunk, ReasoningDelta))
        self.waits = [chunk for chunk in chunks if isinstance(chunk, Retrying)]
        self.end = chunks[-1]
        assert isinstance(self.end, Completion)
        self.calls = [(call.name, call.arguments) for call in self.end.calls]
        self.message = Message("assistant", self.text, self.end.calls, reasoning=self.reasoning, opaque=self.end.opaque)
        self.results = [Message("tool", "x = 1", call_id=call.id, tool=call.name) for call in self.end.calls]


async def hear(provider, *messages, **fields):
    return Heard([chunk async for chunk in retried(provider).stream(request(*messages, **fields))])


def retried(provider, patience=0, outages=None):
    return (outages or Outages()).retried(ReadyModel(provider, "m", Window(4096)), lambda: patience, True).provider


def as_for_a_run(provider, store=None, **settings):
    """The provider as a run has it, and the list of what the user is told."""
    told = []

    async def remark_once(text):
        told.extend({text} - set(told))

    return for_agent(ReadyModel(provider, "m", Window(4096), **settings), store, "chat", remark_once).provider, told


def events(*frames):
    return [f"data: {json.dumps(frame, ensure_ascii=False)}\n\n".encode() for frame in frames]


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def decoded(url):
    head, _, data = url.partition(",")
    assert head in ("data:image/png;base64", "data:image/jpeg;base64"), "invalid image URL"
    return base64.b64decode(data, validate=True)


def parts(content, kind):
    return [part for part in content if part["type"] == kind] if isinstance(content, list) else []


@dataclass
class Turn:
    text: str = ""
    thought: str = ""
    paths: list[str] = field(default_factory=list)  # a call of read_file for each
    cut: bool = False  # by the output limit


class Service:
    """Answers with `turns`, then with "Done.". Every reply reports 50 tokens in, 30 of them cached, and 7 out."""

    def __init__(self, server):
        self.server = server
        self.turns = []
        self.count = 0
        self.rules = []  # of one model: each takes the body, and gives the service's complaint or None
        server.routes[self.path] = self.answer

    def answer(self, seen):
        try:
            self.check(seen.body)
        except AssertionError as fault:
            return Answer({"error": {"message": f"rule broken: {fault}"}}, 400)
        if complaint := next(filter(None, (rule(seen.body) for rule in self.rules)), None):
            return complaint if isinstance(complaint, Answer) else Answer({"error": {"message": complaint}}, 400)
        return Answer(self.frames(self.turns.pop(0) if self.turns else Turn("Done."), seen.body))

    def calls(self, turn):
        for path in turn.paths:
            self.count += 1
            arguments = json.dumps({"path": path})
            yield f"call_{self.count}", arguments[:-3] if turn.cut else arguments

    def check_pairs(self, steps, valid_id):
        """`steps` are ("call", id, name), ("result", id) or ("text",), in order."""
        waiting, used = [], set()
        for kind, *about in steps:
            if kind == "call":
                assert re.fullmatch(valid_id, about[0]) and about[0] not in used, "bad or repeated call id"
                assert NAME.fullmatch(about[1]), "bad tool name"
                waiting.append(about[0])
                used.add(about[0])
            elif kind == "result":
                assert about[0] in waiting, "result without its call"
                waiting.remove(about[0])
            else:
                assert not waiting, "call without its result"
        assert not waiting, "call without its result"


class ChatService(Service):
    provider, path, valid_id = "custom", "/v1/chat/completions", ".{1,40}"

    def check(self, body):
        assert all(message["role"] != "system" for message in body["messages"][1:]), "late system message"
        assert "tools" in body or "tool_choice" not in body, "tool_choice without tools"
        steps = []
        for message in body["messages"]:
            assert message["content"] or message.get("tool_calls"), "empty message"
            steps.append(("result", message["tool_call_id"]) if message["role"] == "tool" else ("text",))
            steps += (("call", call["id"], call["function"]["name"]) for call in message.get("tool_calls", []))
        self.check_pairs(steps, self.valid_id)
        assert all(role == "user" for role, _ in self.images(body)), "only a user message holds an image"

    def images(self, body):
        """The role and the bytes of each."""
        found = ((m["role"], part) for m in body["messages"] for part in parts(m["content"], "image_url"))
        return [(role, decoded(part["image_url"]["url"])) for role, part in found]

    def may_call(self, body):
        return "tools" in body and body.get("tool_choice") != "none"

    def frames(self, turn, body):
        frames = [delta(reasoning_content=turn.thought), *(delta(content=letter) for letter in turn.text)]
        for index, (call_id, arguments) in enumerate(self.calls(turn)):
            frames.append(delta(tool_calls=[{"index": index, "id": call_id, "function": {"name": "read_file"}}]))
            frames += (delta(tool_calls=[{"index": index, "function": {"arguments": letter}}]) for letter in arguments)
        usage = {"prompt_tokens": 50, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 30}}
        frames += [delta("length" if turn.cut else "stop"), {"choices": [], "usage": usage}]
        return [*events(*frames), b"data: [DONE]\n\n"]

    def unfinished(self, turn):
        return self.frames(turn, {})[:-3]

    def error(self, message):
        return events({"error": {"message": message}})


class MistralService(ChatService):
    provider, valid_id = "mistral", "[A-Za-z0-9]{9}"

    def check(self, body):
        super().check(body)
        known = "model messages stream max_tokens tools tool_choice temperature reasoning_effort prompt_cache_key"
        assert set(body) <= set(known.split()), "unknown field"
        roles = " ".join(message["role"] for message in body["messages"])
        assert not re.search("tool user|user user|assistant assistant|assistant$", roles), "roles out of order"


class ResponsesService(Service):
    provider, path = "openai", "/v1/responses"
    may_call = ChatService.may_call

    def check(self, body):
        assert body["store"] is False and body["max_output_tokens"] >= 16, "bad setting"
        assert all(tool["strict"] is False for tool in body.get("tools", [])), "strict needs a stricter schema"
        steps, items = [], body["input"]
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                assert item["encrypted_content"] and following.get("id"), "rs_1 without its following item"
            elif item.get("type") == "function_call":
                steps.append(("call", item["call_id"], item["name"]))
            elif item.get("type") == "function_call_output":
                steps.append(("result", item["call_id"]))
            else:
                steps.append(("text",))
        self.check_pairs(steps, ".{1,64}")

    def images(self, body):
        found = [("user", part) for item in body["input"] for part in parts(item.get("content"), "input_image")]
        found += [("tool", part) for item in body["input"] for part in parts(item.get("output"), "input_image")]
        assert all(part["detail"] for _, part in found), "detail is required"
        return [(role, decoded(part["image_url"])) for role, part in found]

    def frames(self, turn, body):
        frames = []

        def done(**item):
            frames.append({"type": "response.output_item.done", "item": item})

        if turn.thought:
            frames.append({"type": "response.reasoning_summary_text.delta", "delta": turn.thought})
            summary = [{"type": "summary_text", "text": turn.thought}]
            done(type="reasoning", id="rs_1", summary=summary, encrypted_content="sealed")
        if turn.text:
            frames += ({"type": "response.output_text.delta", "delta": letter} for letter in turn.text)
            phase = "commentary" if turn.paths else "final_answer"
            done(type="message", id="msg_1", phase=phase, content=[{"type": "output_text", "text": turn.text}])
        for call_id, arguments in self.calls(turn):
            item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": "read_file"}
            frames.append({"type": "response.output_item.added", "item": item})
            frames.append({"type": "response.function_call_arguments.delta", "item_id": item["id"], "delta": arguments})
            if not turn.cut:
                done(**item, arguments=arguments)
        usage = {"input_tokens": 50, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 30}}
        end = {"usage": usage, "incomplete_details": {"reason": "max_output_tokens"} if turn.cut else None}
        return events(*frames, {"type": "response.incomplete" if turn.cut else "response.completed", "response": end})

    def unfinished(self, turn):
        return self.frames(turn, {})[:-1]

    def error(self, message):
        return events({"type": "response.failed", "response": {"error": {"message": message}}})


class MessagesService(Service):
    provider, path = "anthropic", "/v1/messages"

    def signature(self, body, turns):
        """Binds a thinking block to the system text, the tools and all earlier turns, but not to cache marks."""
        bound = json.dumps([body.get("system"), body.get("tools"), turns], sort_keys=True)
        return hashlib.sha256(bound.replace('"cache_control": {"type": "ephemeral"}, ', "").encode()).hexdigest()

    def check(self, body):
        turns, steps = body["messages"], []
        assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"], "bad roles"
        assert json.dumps(body).count("cache_control") <= 4, "too many breakpoints"
        for place, turn in enumerate(turns):
            for block in turn["content"]:
                if block["type"] == "thinking":
                    assert block["signature"] == self.signature(body, turns[:place]), (
                        "bound to a different conversation"
                    )
                elif block["type"] == "tool_use":
                    assert isinstance(block["input"], dict), "input is no object"
                    steps.append(("call", block["id"], block["name"]))
                elif block["type"] == "tool_result":
                    steps.append(("result", block["tool_use_id"]))
                else:
                    assert block["type"] == "image" or block["text"].strip(), "blank text"
                    steps.append(("text",))
        self.check_pairs(steps, "[A-Za-z0-9_-]+")
        if "budget_tokens" in body.get("thinking", {}):
            assert 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"], "the budget is out of range"

    def images(self, body):
        blocks = [block for turn in body["messages"] for block in turn["content"]]
        found = [("user", part) for part in parts(blocks, "image")]
        found += [("tool", part) for block in parts(blocks, "tool_result") for part in parts(block["content"], "image")]
        return [(role, decoded("data:{media_type};{type},{data}".format(**part["source"]))) for role, part in found]

    def may_call(self, body):
        return "tools" in body and body.get("tool_choice") != {"type": "none"}

    def frames(self, turn, body):
        blocks = []
        if turn.thought:
            signed = {"type": "signature_delta", "signature": self.signature(body, body.get("messages"))}
            thought = {"type": "thinking_delta", "thinking": turn.thought}
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [thought, signed]))
        if turn.text:
            blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": c} for c in turn.text]))
        for call_id, arguments in self.calls(turn):
            pieces = [{"type": "input_json_delta", "partial_json": letter} for letter in arguments]
            blocks.append(({"type": "tool_use", "id": call_id, "name": "read_file", "input": {}}, pieces))
        usage = {"input_tokens": 15, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 5}
        frames = [{"type": "message_start", "message": {"usage": usage}}, {"type": "ping"}]
        for index, (block, pieces) in enumerate(blocks):
            frames.append({"type": "content_block_start", "index": index, "content_block": block})
            frames += ({"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces)
            frames.append({"type": "content_block_stop", "index": index})
        stop = {"stop_reason": "max_tokens" if turn.cut else "end_turn"}
        frames.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 7, "input_tokens": None}})
        return events(*frames, {"type": "message_stop"})

    def unfinished(self, turn):
        return self.frames(turn, {})[:-2]

    def error(self, message):
        return events({"type": "error", "error": {"message": message}})


class OllamaService(Service):
    provider, path = "ollama", "/api/chat"

    def check(self, body):
        assert body["truncate"] is False and body["shift"] is False, "the prompt could be cut"
        steps = []
        for message in body["messages"]:
            steps.append(("result", message["tool_call_id"]) if message["role"] == "tool" else ("text",))
            for call in message.get("tool_calls", []):
                assert isinstance(call["function"]["arguments"], dict), "arguments are no object"
                steps.append(("call", call["id"], call["function"]["name"]))
        self.check_pairs(steps, ".+")

    def images(self, body):
        found = ((message["role"], data) for message in body["messages"] for data in message.get("images", []))
        return [(role, base64.b64decode(data, validate=True)) for role, data in found]

    def may_call(self, body):
        return "tools" in body

    def frames(self, turn, body):
        messages = [{"thinking": turn.thought}, *({"content": letter} for letter in turn.text)]
        for path in [] if turn.cut else turn.paths:
            messages.append({"tool_calls": [{"function": {"name": "read_file", "arguments": {"path": path}}}]})
        end = {"done": True, "done_reason": "length" if turn.cut else "stop", "prompt_eval_count": 50, "eval_count": 7}
        lines = [*({"message": message, "done": False} for message in messages), end]
        return [json.dumps(line, ensure_ascii=False).encode() + b"\n" for line in lines]

    def unfinished(self, turn):
        return self.frames(turn, {})[:-1]

    def error(self, message):
        return [json.dumps({"error": message}).encode() + b"\n"]


def service_of(provider, server):
    kinds = {kind.provider: kind for kind in SERVICES}
    return kinds.get(provider, ChatService)(server)


SERVICES = [ChatService, MistralService, ResponsesService, MessagesService, OllamaService]
