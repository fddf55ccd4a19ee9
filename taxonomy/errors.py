"""Errors and notes as data: a code, a template and parameters, which each interface renders in its own terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from shlex import quote
from string import Template
from typing import Any, Self


@dataclass(frozen=True)
class OptionName:
    """An option that a message refers to, such as `dry_run`, optionally with a value."""

    name: str
    value: str | None = None


def format_flag(option: OptionName) -> str:
    flag = "--" + option.name.replace("_", "-")
    if option.value is None:
        return flag
    # After a space, a value with a leading hyphen would be parsed as another option.
    separator = "=" if option.value.startswith("-") else " "
    value = quote(option.value)
    # Without quotation marks, a final period would be taken for the sentence's.
    return f"{flag}{separator}'{value}'" if value.endswith(".") else f"{flag}{separator}{value}"


class Message(str):
    """A template with `$name` placeholders. Parameter values are inserted verbatim and are never parsed.

    Its string value is the command-line rendering. Concatenation and f-strings discard the structure: to extend a
    message, pass it as a parameter of another.
    """

    code: str
    template: str
    parameters: dict[str, str | OptionName]

    def __new__(cls, code: str, template: str, /, **parameters: str | OptionName) -> Self:
        message = super().__new__(cls, _substitute_parameters(template, parameters, format_flag, {}))
        message.code = code
        message.template = template
        message.parameters = parameters
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str], dict[str, str | OptionName]]:
        return (self.code, self.template), self.parameters


class UserError(Exception):
    """An invalid or rejected request. Its message is for the user: it names the cause and, where it can, the fix.

    The argument is a `Message`, or plain text where every interface shows the same sentence.
    """

    @property
    def message(self) -> str:
        return self.args[0] if self.args and isinstance(self.args[0], Message) else str(self)

    @property
    def code(self) -> str:
        return self.message.code if isinstance(self.message, Message) else "refused"


def render_message(
    message: str, format_option: Callable[[OptionName], str], templates: Mapping[str, str] | None = None
) -> str:
    """Render `message` for one interface. `templates` overrides templates by code. Plain text is returned as is."""
    if not isinstance(message, Message):
        return message
    templates = templates or {}
    template = templates.get(message.code, message.template)
    return _substitute_parameters(template, message.parameters, format_option, templates)


def join_messages(separator: str, *messages: str) -> Message:
    """Like `separator.join(messages)`, but preserve the structure of each message."""
    parameters = {f"part{index}": message for index, message in enumerate(messages)}
    template = "${separator}".join(f"${{{name}}}" for name in parameters)
    return Message("joined", template, separator=separator, **parameters)


def serialize_message(value: str | OptionName) -> str | dict[str, Any]:
    """Return the JSON form of a message or parameter. Plain text stays a string."""
    if isinstance(value, OptionName):
        return {"option": value.name, "value": value.value}
    if isinstance(value, Message):
        parameters = {name: serialize_message(parameter) for name, parameter in value.parameters.items()}
        return {"code": value.code, "template": value.template, "parameters": parameters}
    return value


def deserialize_message(data: str | dict[str, Any]) -> str:
    if not isinstance(data, dict):
        return data
    parameters: dict[str, str | OptionName] = {}
    for name, value in data["parameters"].items():
        if isinstance(value, dict) and "option" in value:
            parameters[name] = OptionName(value["option"], value["value"])
        else:
            parameters[name] = deserialize_message(value)
    return Message(data["code"], data["template"], **parameters)


def _substitute_parameters(
    template: str,
    parameters: Mapping[str, str | OptionName],
    format_option: Callable[[OptionName], str],
    templates: Mapping[str, str],
) -> str:
    values = {
        name: format_option(value) if isinstance(value, OptionName) else render_message(value, format_option, templates)
        for name, value in parameters.items()
    }
    # Unlike str.format, Template cannot access attributes, so a template from an uploaded archive is safe to render.
    return Template(template).safe_substitute(values)
