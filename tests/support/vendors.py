"""What each vendor's models refuse about reasoning, as rules for a stand-in, in the words that clients report."""

from dataclasses import dataclass

from sythoria_tui.domain.model import EFFORTS


@dataclass
class Model:
    """`levels` are the efforts that it has. A subclass knows where a body holds one, and how a wrong one is refused."""

    levels: str

    def complaint(self, body):
        if (effort := self.effort(body)) and effort not in self.levels.split():
            return self.refusal(effort, body["model"])
        return self.other_fault(body)

    def effort(self, body):
        return body.get("reasoning_effort")

    def refusal(self, effort, name):
        return f"`reasoning_effort` must be one of {', '.join(f'`{level}`' for level in self.levels.split())}"

    def other_fault(self, body):
        return None

    def shows_reasoning(self, body):
        return True


@dataclass
class Gpt(Model):
    default: str = "medium"

    def effort(self, body):
        return body.get("reasoning", {}).get("effort")

    def refusal(self, effort, name):
        if not self.levels:
            return "Unsupported parameter: 'reasoning.effort' is not supported with this model."
        listed = ", ".join(map(repr, self.levels.split()))
        return (
            f"Unsupported value: '{effort}' is not supported with the '{name}' model. Supported values are: {listed}."
        )

    def other_fault(self, body):
        if "temperature" in body and (self.effort(body) or self.default) != "none":
            return "Unsupported parameter: 'temperature' is not supported with this model."
        if not self.levels and "include" in body:
            return "Encrypted content is not supported with this model."

    def shows_reasoning(self, body):
        return not self.levels or body["reasoning"]["summary"] == "auto"


@dataclass
class Claude(Model):
    """From 4.6 on."""

    takes_temperature: bool = False  # and then only while it does not think
    off: str = "disabled"

    def effort(self, body):
        is_off = body["thinking"]["type"] in ("disabled", "between_tools")
        return "none" if is_off else body.get("output_config", {}).get("effort")

    def refusal(self, effort, name):
        if effort == "none":
            return '"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive".'
        listed = ", ".join(sorted(set(self.levels.split()) - {"none"}))
        return f"This model does not support effort level '{effort}'. Supported levels: {listed}."

    def other_fault(self, body):
        if body["thinking"]["type"] == "enabled":
            return '"thinking.type.enabled" is not supported for this model.'
        if body["thinking"]["type"] == "disabled" and self.off == "between_tools":
            return 'To turn thinking off on this model, send "thinking": {"type": "between_tools"}.'
        if body["thinking"]["type"] == "between_tools" and (self.off == "disabled" or len(body["thinking"]) > 1):
            return '"thinking.type.between_tools" is not supported for this model.'
        if body["thinking"]["type"] == "disabled" and "display" in body["thinking"]:
            return "thinking.disabled.display: Extra inputs are not permitted"
        if "temperature" in body and not (self.takes_temperature and self.effort(body) == "none"):
            return "`temperature` may only be set to 1 when thinking is enabled."

    def shows_reasoning(self, body):
        return body["thinking"]["display"] in ("summarized", "updates")


class OlderClaude(Model):
    def effort(self, body):
        return "budget" if "budget_tokens" in body.get("thinking", {}) else None

    def other_fault(self, body):
        if "output_config" in body:
            return "This model does not support the effort parameter."
        if "thinking" in body and not self.effort(body):
            return "adaptive thinking is not supported on this model"
        if "thinking" in body and "temperature" in body:
            return "`temperature` may only be set to 1 when thinking is enabled."


@dataclass
class Gemini(Model):
    """Its guide allows an effort beside include_thoughts. Clients report that the service does not."""

    as_documented: bool = False

    def config(self, body):
        return body.get("extra_body", {}).get("google", {}).get("thinking_config", {})

    def effort(self, body):
        by_budget = {1024: "low", 8192: "medium", 24_576: "high"}.get(self.config(body).get("thinking_budget"))
        return body.get("reasoning_effort") or self.config(body).get("thinking_level") or by_budget

    def refusal(self, effort, name):
        return f"Thinking level {effort.upper()} is not supported for this model."

    def other_fault(self, body):
        config = self.config(body).keys() - ({"include_thoughts"} if self.as_documented else set())
        if "reasoning_effort" in body and config:
            return "Expected one of either `reasoning_effort` or custom `thinking_config`; found both."
        if {"thinking_level", "thinking_budget"} <= config:
            return "You can only set only one of thinking budget and thinking level."
        if "thinking_level" in config and "2.5" in body["model"]:
            return "Thinking level is not supported for this model."

    def shows_reasoning(self, body):
        return self.config(body)["include_thoughts"]


class Routed(Model):
    effort = Gpt.effort

    def refusal(self, effort, name):
        return "Reasoning is mandatory for this endpoint and cannot be disabled."


class DeepSeek(Model):
    def effort(self, body):
        return "none" if body.get("thinking") == {"type": "disabled"} else body.get("reasoning_effort")

    def other_fault(self, body):
        return body.get("reasoning_effort") == "none" and "unknown variant `none`"


class Groq(Model):
    def other_fault(self, body):
        if "reasoning_format" in body and ("include_reasoning" in body or "gpt-oss" in body["model"]):
            return "`reasoning_format` is not supported with this model"

    def shows_reasoning(self, body):
        return "gpt-oss" in body["model"] or body["reasoning_format"] == "parsed"


class Grok(Model):
    def refusal(self, effort, name):
        if self.levels:
            return f"This model does not support `reasoning_effort` value `{effort}`."
        return f"Model {name} does not support parameter reasoningEffort."

    def other_fault(self, body):
        return {"stop", "presence_penalty", "frequency_penalty"} & body.keys() and "Argument not supported"


class Templated(Model):
    """vLLM and llama.cpp hand the effort to the model's template."""

    def effort(self, body):
        is_off = body.get("chat_template_kwargs", {}).get("enable_thinking") is False
        return "none" if is_off else body.get("reasoning_effort")

    def other_fault(self, body):
        switches = body.get("chat_template_kwargs", {}).values()
        return any(not isinstance(switch, bool) for switch in switches) and "expected boolean, got string"


class OnOllama(Model):
    def effort(self, body):
        return {False: "none", True: "on"}.get(body.get("think"), body.get("think"))

    def refusal(self, effort, name):
        if "on" not in self.levels.split():
            return f'"{name}" does not support thinking'
        return f'think value "{effort}" is not supported for this model'


ALL = " ".join(EFFORTS)
