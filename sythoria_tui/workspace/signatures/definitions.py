"""Finding the definitions in a syntax tree, each with its text up to its body as one short line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.signatures.languages import Syntax, node_types
from sythoria_tui.workspace.signatures.project_context import Kind, Signature

_DEEPEST = 20
_UNLABELLED_BODIES = node_types(
    "struct_type interface_type object_type accessor_list arrow_expression_clause macro_rule"
)
_ONLY_WITH_A_BODY = ("_specifier", "mod_item")  # without one it names something defined elsewhere
_LONGEST = 240
_MOST_BYTES_READ = 2048
_PREFIXES = node_types("""export_statement lexical_declaration variable_declaration ambient_declaration
    template_declaration type_declaration""")
_REPLACED = dict.fromkeys(node_types("field_declaration_list enumerator_list"), "{…}".encode()) | dict.fromkeys(
    node_types("""comment line_comment block_comment line_continuation decorator annotation marker_annotation
        attribute_list attribute_item field_initializer_list constructor_initializer"""),
    b"",
)
_MAY_NEED_REPLACING = lazy_re(rb"[#@\\/\[{]|\)\s*:\s*\w")
_GO_KEYWORDS = {"struct_type": " struct", "interface_type": " interface"}  # its grammar counts them as body
_SPACING = lazy_re(r"""("[^"\n]*"|'[^'\n]*')|((?<=[(\[<])\s+|,\s*\n\s*(?=[)\]>])|\s+(?=[)\],]))|\s+""")


class _Place(NamedTuple):
    depth: int = 0
    in_class: bool = False
    prefix: str = ""  # such as `export const `, which belongs to an enclosing node


class _Definition(NamedTuple):
    name: Node
    kind: Kind
    body: Node | None


def signatures(root: Node, source: bytes, syntax: Syntax) -> Iterator[Signature]:
    """In the order of the source."""
    pending = [(child, _Place()) for child in reversed(root.named_children)]
    while pending:
        node, place = pending.pop()
        if node.type in syntax.bindings:
            found = _binding(node, source, syntax)
        else:
            found = _definition(node, syntax) if node.type in syntax.kinds else None
        if found:
            name = source[found.name.start_byte : found.name.end_byte].decode(errors="replace")
            kind = "method" if found.kind == "function" and place.in_class else found.kind
            text = header(place.prefix, node, found.body, source)
            span = node.start_point[0] + 1, node.end_point[0] + bool(node.end_point[1])
            yield Signature(name, text, found.name.start_point[0] + 1, kind, place.depth, span=span)
            inner, place = _members(node, found, place)
        elif inner := _wrapped(node, syntax):
            place = _Place(place.depth, place.in_class, keywords(place.prefix, node, source))
        for child in reversed(inner):
            pending.append((child, place))


def _members(node: Node, found: _Definition, place: _Place) -> tuple[list[Node], _Place]:
    if not found.body:
        return [], place
    if found.kind in ("class", "scope") and place.depth < _DEEPEST:
        in_class = found.kind == "class" or node.type == "impl_item" or found.body.type == "object"
        return found.body.named_children, _Place(place.depth + 1, in_class)
    if node.has_error:  # a function that lacks its closing brace takes in those after it
        column = node.start_point[1]
        after = [child for child in found.body.named_children if child.start_point[1] <= column]
        return after, _Place(place.depth, place.in_class)
    return [], place


def _wrapped(node: Node, syntax: Syntax) -> list[Node]:
    """The parts of a node that is no definition, where they may be."""
    if node.type in syntax.wrappers or node.has_error:
        return node.named_children
    if syntax.bindings:  # older scripts keep all their code in `(function (…) { … })(…)`
        if node.type in syntax.kinds:
            return node.children_by_field_name("body")
        if node.type == "arguments" and (callee := node.prev_named_sibling):
            return node.named_children if callee.type in ("parenthesized_expression", "function_expression") else []
    return []


def _definition(node: Node, syntax: Syntax) -> _Definition | None:
    kind, body = syntax.kinds[node.type], _body(node)
    if body is None and node.type.endswith(_ONLY_WITH_A_BODY):
        return None
    if declarator := node.child_by_field_name("declarator"):
        name, is_function = _declared(declarator)
        if kind != "class" and not is_function:
            if node.type != "function_definition":
                return None
            # An unknown macro, as in `class EXPORTED Shape {`, makes a class or a namespace read as a function.
            result = node.child_by_field_name("type")
            kind = "class" if result and result.type.endswith("_specifier") else "scope"
    else:
        name = node.child_by_field_name("name") or _stand_in_for_a_name(node)
    return _Definition(name, kind, body) if name and not name.is_missing else None


def _body(node: Node) -> Node | None:
    if body := node.child_by_field_name("body"):
        return None if body.type == "ordered_field_declaration_list" else body  # `struct Point(i32, i32)` stays whole
    if node.child_by_field_name("parameters") and node.type != "indexer_declaration":
        return None
    return next((child for child in node.named_children if child.type in _UNLABELLED_BODIES), None)


def _declared(declarator: Node) -> tuple[Node | None, bool]:
    """The name deep in a C declarator, and whether it names a function rather than a pointer to one."""
    is_function = False
    while declarator.type.endswith("_declarator") and declarator.named_child_count:
        if declarator.type not in ("parenthesized_declarator", "attributed_declarator"):
            is_function = declarator.type == "function_declarator"
        declarator = declarator.child_by_field_name("declarator") or declarator.named_child(0)
    while inner := declarator.child_by_field_name("name"):  # Shape::area, or twice<int>
        declarator = inner
    if declarator.type == "operator_cast":
        return declarator.child(0), True
    return declarator, is_function


def _stand_in_for_a_name(node: Node) -> Node | None:
    if node.type == "impl_item":
        named = node.child_by_field_name("type")
        while named and (inner := named.child_by_field_name("type") or named.child_by_field_name("name")):
            named = inner
        return named
    return next((child for child in node.children if child.type in ("operator", "this")), None)


def _binding(node: Node, source: bytes, syntax: Syntax) -> _Definition | None:
    """`const add = (a, b) => …`, `exports.add = function …`, `export default …`, or an object of functions."""
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    name = next(filter(None, map(node.child_by_field_name, ("name", "key", "property", "left"))), None)
    name = name or next((child for child in node.children if child.type == "default"), None)
    if not (name and value) or name.type.endswith("_pattern"):
        return None
    name = name.child_by_field_name("property") or name
    is_component = source[name.start_byte : name.end_byte][:2].istitle()
    while inner := _unwrapped(value, is_component):
        value = inner
    if value.type in syntax.kinds:
        return _Definition(value.child_by_field_name("name") or name, syntax.kinds[value.type], _body(value))
    members = value.named_children if value.type == "object" else []
    if any((member.child_by_field_name("value") or member).type in syntax.kinds for member in members):
        return _Definition(name, "scope", value)
    return None


def _unwrapped(value: Node, is_component: bool) -> Node | None:
    """The x of `(x)`, `x as T`, `a = x`, `debounce(x)` or `React.memo(x)`, but not of `items.map(x)`."""
    match value.type:
        case "parenthesized_expression" | "as_expression" | "satisfies_expression" | "arguments":
            return next(iter(value.named_children), None)
        case "assignment_expression":
            return value.child_by_field_name("right")
        case "call_expression" if is_component or value.child(0).type == "identifier":
            return value.child_by_field_name("arguments")
    return None


def header(prefix: str, node: Node, body: Node | None, source: bytes) -> str:
    end = body.start_byte if body else node.end_byte
    data = source[node.start_byte : end]
    if _MAY_NEED_REPLACING.search(data):
        data = b"".join(_pieces(node, end, source))
    text = _SPACING.sub(_tidy, prefix + data[:_MOST_BYTES_READ].decode(errors="ignore")).strip().rstrip(" :;={(")
    if body:
        text += _GO_KEYWORDS.get(body.type, "")
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def keywords(prefix: str, node: Node, source: bytes) -> str:
    """What the signatures inside a node start with, such as `export const ` or `template <class T> `."""
    if node.type not in _PREFIXES:
        return ""
    for child in node.children:
        if child.type == "template_parameter_list":
            parameters = header("", child, None, source)
            prefix += f"{parameters} " if len(parameters) <= _LONGEST // 3 else "<…> "  # leave room for the name
        elif not child.is_named and child.type.isalpha():
            prefix += child.type + " "
    return prefix[:_LONGEST]


def _pieces(node: Node, end: int, source: bytes) -> Iterator[bytes]:
    at, pending = node.start_byte, [node]
    while pending and pending[-1].start_byte < end:
        part = pending.pop()
        if part.type in _REPLACED:
            yield source[at : part.start_byte] + _REPLACED[part.type]
            at = part.end_byte
        else:
            pending += reversed(part.named_children)
    yield source[at:end]


def _tidy(spacing: re.Match[str]) -> str:
    """Quoted text stays, space just inside brackets goes, and other space becomes one."""
    return spacing[1] or ("" if spacing[2] else " ")
