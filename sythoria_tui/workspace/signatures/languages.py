"""Which syntax nodes are definitions, in each language. The names are those of each grammar's node-types.json."""

import re
from dataclasses import dataclass, replace

from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.workspace.signatures.project_context import Kind

# An end is optional in each, so that an unclosed comment or string is passed over once.
_QUOTED = rb"""%b(?:[^%b\\\n]+|\\(?s:.))*+%b?"""
_DOUBLE, _SINGLE = (_QUOTED % (quote, quote, quote) for quote in (b'"', b"'"))
_SLASHED = rb"//.*|/\*(?s:.*?)(?:\*/|\Z)|"
_PYTHON_PROSE = lazy_re(rb"#.*|\"{3}(?s:.*?)(?:\"{3}|\Z)|'{3}(?s:.*?)(?:'{3}|\Z)|" + _DOUBLE + b"|" + _SINGLE)
_SCRIPT_PROSE = lazy_re(_SLASHED + _DOUBLE + b"|" + _SINGLE)
_C_PROSE = lazy_re(_SLASHED + _DOUBLE + rb"|'\\?.'|`[^`]*`?")  # a lone ' starts a Rust lifetime


@dataclass(frozen=True)
class Syntax:
    grammar: str  # the function that gives it
    kinds: dict[str, Kind]
    wrappers: frozenset[str]  # may hold definitions; a function's body is not searched
    prose: re.Pattern[bytes] = _C_PROSE  # its comments and strings
    bindings: frozenset[str] = frozenset()  # are definitions only when they name a function, a class or an object


def _kinds(*, classes: str = "", functions: str = "", methods: str = "", scopes: str = "") -> dict[str, Kind]:
    groups: dict[Kind, str] = {"class": classes, "function": functions, "method": methods, "scope": scopes}
    return {node: kind for kind, nodes in groups.items() for node in nodes.split()}


def node_types(names: str) -> frozenset[str]:
    return frozenset(names.split())


_PYTHON = Syntax(
    "tree_sitter_python.language",
    _kinds(classes="class_definition", functions="function_definition"),
    node_types("""block decorated_definition if_statement elif_clause else_clause try_statement except_clause
        finally_clause with_statement for_statement while_statement match_statement case_clause"""),
    _PYTHON_PROSE,
)
_JAVASCRIPT = Syntax(
    "tree_sitter_javascript.language",
    _kinds(
        classes="class_declaration class",
        functions="""function_declaration generator_function_declaration
            function_expression generator_function arrow_function""",
        methods="method_definition",
    ),
    node_types("""export_statement lexical_declaration variable_declaration expression_statement
        statement_block if_statement else_clause try_statement parenthesized_expression unary_expression
        sequence_expression call_expression member_expression"""),
    _SCRIPT_PROSE,
    node_types(
        "variable_declarator assignment_expression pair field_definition public_field_definition export_statement"
    ),
)
_TYPESCRIPT = Syntax(
    "tree_sitter_typescript.language_typescript",
    _JAVASCRIPT.kinds
    | _kinds(
        classes="abstract_class_declaration interface_declaration enum_declaration type_alias_declaration",
        functions="function_signature",
        methods="method_signature abstract_method_signature",
        scopes="internal_module module",
    ),
    _JAVASCRIPT.wrappers | node_types("ambient_declaration"),
    _SCRIPT_PROSE,
    _JAVASCRIPT.bindings,
)
_GO = Syntax(
    "tree_sitter_go.language",
    _kinds(classes="type_spec type_alias", functions="function_declaration", methods="method_declaration method_elem"),
    node_types("type_declaration"),
)
_RUST = Syntax(
    "tree_sitter_rust.language",
    _kinds(
        classes="struct_item enum_item union_item trait_item type_item",
        functions="function_item function_signature_item macro_definition",
        scopes="mod_item impl_item",
    ),
    node_types("declaration_list foreign_mod_item"),
)
_JAVA = Syntax(
    "tree_sitter_java.language",
    _kinds(
        classes="""class_declaration interface_declaration enum_declaration record_declaration
            annotation_type_declaration""",
        methods="""method_declaration constructor_declaration compact_constructor_declaration
            annotation_type_element_declaration""",
    ),
    node_types("enum_body_declarations"),
)
_C_SHARP = Syntax(
    "tree_sitter_c_sharp.language",
    _kinds(
        classes="""class_declaration struct_declaration interface_declaration enum_declaration record_declaration
            delegate_declaration""",
        functions="local_function_statement",
        methods="""method_declaration constructor_declaration destructor_declaration operator_declaration
            conversion_operator_declaration property_declaration indexer_declaration""",
        scopes="namespace_declaration file_scoped_namespace_declaration",
    ),
    node_types("global_statement preproc_if preproc_elif preproc_else"),
)
_C = Syntax(
    "tree_sitter_c.language",
    _kinds(
        classes="struct_specifier union_specifier enum_specifier type_definition",
        functions="function_definition declaration",
    ),
    node_types("""declaration declaration_list linkage_specification
        preproc_if preproc_ifdef preproc_elif preproc_elifdef preproc_else"""),
)
_CPP = Syntax(
    "tree_sitter_cpp.language",
    _C.kinds
    | _kinds(classes="class_specifier alias_declaration", methods="field_declaration", scopes="namespace_definition"),
    _C.wrappers | node_types("namespace_definition template_declaration field_declaration labeled_statement"),
)

_BY_SUFFIX = {
    suffix: syntax
    for suffixes, syntax in {
        "py pyi pyw": _PYTHON,
        "js jsx mjs cjs": _JAVASCRIPT,
        "ts mts cts": _TYPESCRIPT,
        "tsx": replace(_TYPESCRIPT, grammar="tree_sitter_typescript.language_tsx"),
        "go": _GO,
        "rs": _RUST,
        "java": _JAVA,
        "cs": _C_SHARP,
        "c": _C,
        "h cc cpp cxx c++ hh hpp hxx h++ ipp tpp inl": _CPP,  # a .h file may be either, and this grammar reads both
    }.items()
    for suffix in suffixes.split()
}
PARSER_PACKAGES = ("tree_sitter", *sorted({syntax.grammar.partition(".")[0] for syntax in _BY_SUFFIX.values()}))


def syntax_of(path: str) -> Syntax | None:
    _, dot, suffix = path.rpartition(".")
    return _BY_SUFFIX.get(suffix.lower()) if dot else None
