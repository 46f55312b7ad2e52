"""Finding the definitions in a syntax tree, by their dotted names. Hooks never import this.

In Python, JavaScript, TypeScript, Go and Rust, one field of a node holds its name: see `find_by_field`. The other
grammars use the same node types for different things, so each has a table: see `find_by_table`.
`fingerprint.Source.definitions` answers for a file in any language.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tree_sitter import Node

from memory_bank.stale.parsing import node_text

_PYTHON = ("function_definition", "class_definition")
_JAVASCRIPT = (
    *("function_declaration", "generator_function_declaration", "variable_declarator"),
    *("class_declaration", "method_definition"),
)
_TYPESCRIPT = (
    *("function_signature", "method_signature", "abstract_method_signature", "abstract_class_declaration"),
    *("public_field_definition", "interface_declaration", "type_alias_declaration", "enum_declaration"),
    "internal_module",
)
_GO = ("method_declaration", "type_spec", "type_alias", "const_spec", "var_spec")
_RUST = (
    *("function_item", "function_signature_item", "struct_item", "enum_item", "union_item", "trait_item"),
    *("const_item", "static_item", "type_item", "mod_item", "macro_definition"),
)
# Each kind of definition, and the field that names it.
_NAME_FIELDS = {
    **dict.fromkeys((*_PYTHON, *_JAVASCRIPT, *_TYPESCRIPT, *_GO, *_RUST), "name"),
    **dict.fromkeys(("assignment", "assignment_expression", "type_alias_statement"), "left"),
    "field_definition": "property",
    "pair": "key",
    "impl_item": "type",
}
_VALUES = ("assignment", "assignment_expression", "variable_declarator", "const_spec", "var_spec", "pair")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "lambda")
_ATTACHED_ABOVE = ("attribute_item", "decorator", "line_comment")

Namer = Callable[[Node], list[str]]

_OPERATOR = re.compile(r"\boperator\b.*", re.DOTALL)
_RUBY_ACCESSORS = ("attr", "attr_reader", "attr_writer", "attr_accessor")
_C_TYPES = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")
_C_WRAPPERS = ("reference_declarator", "parenthesized_declarator", "attributed_declarator")


class Table(NamedTuple):
    """Which node types define something in a grammar, each with the function that gives its names."""

    scopes: Mapping[str, Namer]  # definitions that may hold others
    members: Mapping[str, Namer]  # definitions in which everything is local
    local: tuple[str, ...] = ()  # other nodes in which everything is
    local_types: tuple[str, ...] = ()  # scopes that count even there


def dotted_name(symbol: str) -> str:
    """Return a symbol with dots between its parts: `Pool::get`, `Pool#get` and `(*Pool).get()` give `Pool.get`."""
    return ".".join(word for word in re.findall(r"[\w$]+", symbol) if word not in ("prototype", "exports", "module"))


def find_by_field(root: Node) -> dict[str, list[Node]]:
    """Map each defined name to its nodes. Overloads, decorators, attributes and `impl` blocks give several."""
    found: dict[str, list[Node]] = {}
    pending = [(root, "", False)]
    while pending:
        node, scope, in_function = pending.pop()
        name = _defined_name(node)
        is_local_variable = in_function and node.type in _VALUES and not _holds_function(node)
        if name and not is_local_variable:
            scope = f"{scope}.{name}".lstrip(".")
            found.setdefault(scope, []).extend(_with_decorators(node))
        in_function = in_function or any(kind in node.type for kind in ("function", "method", "lambda"))
        pending += [(child, scope, in_function) for child in reversed(node.named_children)]
    return found


def names_matching(symbol: str, names: dict[str, list[Node]]) -> list[str]:
    """Return the symbol's own name if it is defined, or else every name that ends with it."""
    wanted = dotted_name(symbol)
    if wanted in names:
        return [wanted]
    return [name for name in names if name.endswith(f".{wanted}")]


def find_by_table(root: Node, grammar: str) -> dict[str, list[Node]]:
    """Map each defined name to its nodes. Overloads, prototypes, extensions and reopened classes give several."""
    table = TABLES[grammar]
    found: dict[str, list[Node]] = {}
    pending = [(root, "", False)]
    while pending:
        node, scope, is_local = pending.pop()
        kind = node.type
        namer = table.scopes.get(kind) or table.members.get(kind)
        is_local = is_local and kind not in table.local_types
        written = namer(node) if namer and not is_local else []
        names = [f"{scope}.{name}".lstrip(".") for name in map(_dotted_table_name, written) if name]
        for name in names:
            found.setdefault(name, []).append(node)
        is_local = is_local or kind in table.members or kind in table.local
        if is_local and not table.local_types:
            continue
        if names and not _has_tagged_type(node):
            scope = names[0]
        pending += [(child, scope, is_local) for child in reversed(node.named_children)]
    return found


def table_names_matching(symbol: str, names: Mapping[str, list[Node]], source: bytes) -> list[str]:
    """Do as `names_matching` for a language with a table, where a symbol may start with its package."""
    wanted = _dotted_table_name(symbol)
    spellings = [wanted]
    for package in re.findall(rb"\b(?:package|namespace)[ \t]+([\w.\\]+)", source):
        spellings.append(wanted.removeprefix(_dotted_table_name(package.decode()) + "."))
    for spelling in dict.fromkeys(spellings):
        if spelling in names:
            return [spelling]
        found = [name for name in names if name.endswith(f".{spelling}")]
        if found:
            return [name for name in found if not _is_covered(name, found, names)]
    return []


def extent(node: Node) -> tuple[Node, Node]:
    """Return the first and last node of a definition, with the parts that a grammar puts beside it."""
    while node.parent and node.parent.type == "template_declaration":
        node = node.parent
    first = last = node
    while (above := first.prev_named_sibling) and above.type == "annotated_expression":
        first = above
    while (below := _next_node(last)) and below.type in ("heredoc_body", "getter", "setter"):
        last = below
    return first, last


def _defined_name(node: Node) -> str:
    if node.type not in _NAME_FIELDS:
        return ""
    written = node_text(node.child_by_field_name(_NAME_FIELDS[node.type]))
    name = dotted_name(re.split(r"[<\[]", written)[0])  # without type parameters
    receiver = node.child_by_field_name("receiver")
    if receiver is None:
        return name
    # Go's `func (p *Pool[T]) Get()` is `Pool.Get`.
    owner = dotted_name(node_text(receiver).partition("[")[0]).rpartition(".")[2]
    return f"{owner}.{name}"


def _holds_function(node: Node) -> bool:
    return any(child.type in _FUNCTION_VALUES for child in node.named_children)


def _with_decorators(node: Node) -> list[Node]:
    if node.parent and node.parent.type == "decorated_definition":
        return [node.parent]
    nodes = [node]
    above = node.prev_named_sibling
    while above and above.type in _ATTACHED_ABOVE:
        nodes.insert(0, above)
        above = above.prev_named_sibling
    return nodes


def _dotted_table_name(symbol: str) -> str:
    r"""Return `Pool.get` for `Pool<T>::get(int)`, `Pool->get` or `\Pool::$get`. `get?` is another name."""
    operator = ""
    if found := _OPERATOR.search(symbol):
        operator = re.sub(r"(?<!^operator)\([^()]*\)$", "", "".join(found[0].split()))
        symbol = symbol[: found.start()]
    symbol = re.sub(r"(?<=\w)<[^()]*>", "", symbol.partition("(")[0])
    parts = [part.strip(" \t\n`$") for part in re.split(r"::|->|[.#\\]", symbol)]
    return ".".join(part for part in (*parts, operator) if part not in ("", "self", "Companion"))


def _is_covered(name: str, found: list[str], names: Mapping[str, list[Node]]) -> bool:
    """Return True if another match includes this one: a class its constructor, `Dispose` an explicit overload."""
    if name.rpartition(".")[0] in found:
        return True
    return any(len(other) < len(name) and names[name][0] in names[other] for other in found)


def _next_node(node: Node) -> Node | None:
    while node.next_sibling is None and node.parent:
        node = node.parent
    return node.next_sibling


def _has_tagged_type(node: Node) -> bool:
    """Return True for `typedef struct tag {…} name`, whose fields belong to `tag`."""
    inner = node.child_by_field_name("type")
    return inner is not None and inner.type in _C_TYPES and inner.child_by_field_name("name") is not None


def _children(node: Node, *kinds: str) -> list[Node]:
    return [child for child in node.named_children if child.type in kinds]


def _name_field(node: Node) -> list[str]:
    return [node_text(node.child_by_field_name("name"))]


def _fixed_name(name: str) -> Namer:
    return lambda node: [name]


def _first_child(*kinds: str) -> Namer:
    return lambda node: [node_text(child) for child in _children(node, *kinds)[:1]]


def _variables(node: Node) -> list[str]:
    """Return the names that a declaration defines: two for `int a = 1, b;`."""
    holder = next(iter(_children(node, "variable_declaration")), node)
    declared = _children(holder, "variable_declarator", "property_element", "const_element")
    return [node_text(each.named_child(0)) for each in declared if each.named_child_count]


def _c_sharp_member(namer: Namer) -> Namer:
    """Wrap a namer so that `void IDisposable.Dispose()` is both `Dispose` and `IDisposable.Dispose`."""

    def names(node: Node) -> list[str]:
        plain = namer(node)
        interfaces = _first_child("explicit_interface_specifier")(node)
        return plain + [interface + name for interface in interfaces for name in plain]

    return names


def _c_sharp_operator(node: Node) -> list[str]:
    return ["operator " + node_text(node.child_by_field_name("operator") or node.child_by_field_name("type"))]


def _c_type(node: Node) -> list[str]:
    """Return the name of a type with a body. Without one, `struct pool` only mentions the type."""
    return _name_field(node) if node.child_by_field_name("body") else []


def _c_declared(node: Node) -> list[str]:
    return [_c_declarator(each) for each in node.children_by_field_name("declarator")]


def _c_declarator(node: Node) -> str:
    """Return the name in the middle of a declarator such as `*(*name[2])(int)`."""
    while node.type.endswith("_declarator"):
        inner = node.child_by_field_name("declarator")
        if node.type in _C_WRAPPERS and node.named_child_count:
            inner = node.named_children[0]
        if inner is None:
            return ""
        node = inner
    return node_text(node).removesuffix(" const")


def _c_function(node: Node) -> list[str]:
    """Return a function's name. A body after a macro, as in `TEST(Pool, Grows) {…}`, is `Pool.Grows`."""
    names = _c_declared(node)
    written = node_text(node.child_by_field_name("declarator"))
    macro = re.fullmatch(r"[A-Z][A-Z_]+\((\w+),\s*(\w+)\)", written)
    if macro and node.child_by_field_name("type") is None:
        return [f"{macro[1]}.{macro[2]}"]
    return names


def _ruby_constant(node: Node) -> list[str]:
    left = node.child_by_field_name("left")
    return [node_text(left)] if left and left.type in ("constant", "scope_resolution") else []


def _ruby_call(node: Node) -> list[str]:
    method = node_text(node.child_by_field_name("method"))
    arguments = node.child_by_field_name("arguments")
    if arguments is None:
        return []
    names = [node_text(symbol)[1:] for symbol in _children(arguments, "simple_symbol")]
    if method in _RUBY_ACCESSORS:
        return names
    return names[:1] if method in ("define_method", "alias_method", "scope") else []


def _kotlin_property(node: Node) -> list[str]:
    return [node_text(each.named_child(0)) for each in _children(node, "variable_declaration")]


def _kotlin_parameter(node: Node) -> list[str]:
    is_property = any(child.type in ("val", "var") for child in node.children)
    return _first_child("identifier")(node) if is_property else []


def _kotlin_extension(namer: Namer) -> Namer:
    """Wrap a namer so that `fun Pool.get()` is `Pool.get`."""

    def names(node: Node) -> list[str]:
        receivers = [node_text(child.prev_sibling) for child in node.children if child.type == "."]
        owner = receivers[0].partition("<")[0].rstrip("?") if receivers else ""
        if "(" in owner:
            owner = ""
        return [f"{owner}.{name}" for name in namer(node)]

    return names


def _swift_names(node: Node) -> list[str]:
    """Return the names that a node defines: two for `case a, b` or `let a = 1, b = 2`."""
    named = [each for each in node.children_by_field_name("name") if each.type in ("pattern", "simple_identifier")]
    return [node_text(each.child_by_field_name("bound_identifier") or each) for each in named]


def _by_name_field(*kinds: str) -> dict[str, Namer]:
    return dict.fromkeys(kinds, _name_field)


# The tables are made of the functions above, so they come last.
_TYPES = _by_name_field("class_declaration", "interface_declaration", "enum_declaration", "record_declaration")
_C = Table(
    scopes={
        **_by_name_field("namespace_definition"),
        **dict.fromkeys(_C_TYPES, _c_type),
        **dict.fromkeys(("type_definition", "declaration", "field_declaration"), _c_declared),
    },
    members={
        **_by_name_field(
            "preproc_def", "preproc_function_def", "enumerator", "alias_declaration", "concept_definition"
        ),
        "function_definition": _c_function,
    },
    local=("compound_statement", "parameter_list"),
    local_types=_C_TYPES,
)
TABLES = {
    "java": Table(
        scopes={
            **_TYPES,
            **_by_name_field("annotation_type_declaration", "enum_constant"),
            **dict.fromkeys(("field_declaration", "constant_declaration"), _variables),
        },
        members=_by_name_field(
            *("method_declaration", "constructor_declaration", "compact_constructor_declaration"),
            "annotation_type_element_declaration",
        ),
        local=("block",),
        local_types=tuple(_TYPES),
    ),
    "c_sharp": Table(
        scopes={**_TYPES, **_by_name_field("struct_declaration", "record_struct_declaration")},
        members={
            **dict.fromkeys(("method_declaration", "property_declaration"), _c_sharp_member(_name_field)),
            **_by_name_field(
                "constructor_declaration", "delegate_declaration", "enum_member_declaration", "local_function_statement"
            ),
            **dict.fromkeys(("field_declaration", "event_field_declaration"), _variables),
            **dict.fromkeys(("operator_declaration", "conversion_operator_declaration"), _c_sharp_operator),
            "destructor_declaration": lambda node: [f"~{name}" for name in _name_field(node)],
            "event_declaration": _c_sharp_member(_name_field),
            "indexer_declaration": _c_sharp_member(_fixed_name("this")),
        },
    ),
    "c": _C,
    "cpp": _C,
    "ruby": Table(
        scopes={**_by_name_field("module", "class"), "assignment": _ruby_constant, "call": _ruby_call},
        members=_by_name_field("method", "singleton_method", "alias"),
    ),
    "php": Table(
        scopes={**_TYPES, **_by_name_field("trait_declaration")},
        members={
            **_by_name_field("function_definition", "method_declaration", "enum_case"),
            **dict.fromkeys(("property_declaration", "const_declaration"), _variables),
        },
        local=("anonymous_class", "anonymous_function"),
    ),
    "kotlin": Table(
        scopes=_by_name_field("class_declaration", "object_declaration", "companion_object"),
        members={
            "function_declaration": _kotlin_extension(_name_field),
            "property_declaration": _kotlin_extension(_kotlin_property),
            "class_parameter": _kotlin_parameter,
            "secondary_constructor": _fixed_name("constructor"),
            "anonymous_initializer": _fixed_name("init"),
            **dict.fromkeys(("enum_entry", "type_alias"), _first_child("identifier")),
        },
        local=("block", "lambda_literal"),
    ),
    "swift": Table(
        scopes=_by_name_field("class_declaration", "protocol_declaration"),
        members={
            **_by_name_field("function_declaration", "protocol_function_declaration"),
            **_by_name_field("typealias_declaration", "associatedtype_declaration"),
            **dict.fromkeys(("property_declaration", "protocol_property_declaration", "enum_entry"), _swift_names),
            "init_declaration": _fixed_name("init"),
            "deinit_declaration": _fixed_name("deinit"),
            "subscript_declaration": _fixed_name("subscript"),
        },
        local=("statements",),
    ),
}
