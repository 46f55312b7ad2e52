"""The definitions in Python, JavaScript, TypeScript, Go and Rust, by their dotted names.

`declarations` has the other languages. `fingerprint.Source.definitions` answers for a file in any of them.
"""

import re

from tree_sitter import Node

from memory_bank.anchors.grammars import text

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
_DEFINITIONS = {
    **dict.fromkeys((*_PYTHON, *_JAVASCRIPT, *_TYPESCRIPT, *_GO, *_RUST), "name"),
    **dict.fromkeys(("assignment", "assignment_expression", "type_alias_statement"), "left"),
    "field_definition": "property",
    "pair": "key",
    "impl_item": "type",
}
_VALUES = ("assignment", "assignment_expression", "variable_declarator", "const_spec", "var_spec", "pair")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "lambda")
_ATTACHED_ABOVE = ("attribute_item", "decorator", "line_comment")


def normal(symbol: str) -> str:
    """`Pool::get`, `Pool#get` and `(*Pool).get()` are all `Pool.get`."""
    return ".".join(word for word in re.findall(r"[\w$]+", symbol) if word not in ("prototype", "exports", "module"))


def definitions(root: Node) -> dict[str, list[Node]]:
    """Several nodes share a name where there are overloads, decorators, attributes or `impl` blocks."""
    found: dict[str, list[Node]] = {}
    pending = [(root, "", False)]
    while pending:
        node, scope, in_function = pending.pop()
        name = _name(node)
        is_local_variable = in_function and node.type in _VALUES and not _holds_function(node)
        if name and not is_local_variable:
            scope = f"{scope}.{name}".lstrip(".")
            found.setdefault(scope, []).extend(_with_decorators(node))
        in_function = in_function or any(kind in node.type for kind in ("function", "method", "lambda"))
        pending += [(child, scope, in_function) for child in reversed(node.named_children)]
    return found


def matching(symbol: str, names: dict[str, list[Node]]) -> list[str]:
    """The name itself if it is defined, or else every name that ends with it."""
    wanted = normal(symbol)
    if wanted in names:
        return [wanted]
    return [name for name in names if name.endswith(f".{wanted}")]


def _name(node: Node) -> str:
    if node.type not in _DEFINITIONS:
        return ""
    written = text(node.child_by_field_name(_DEFINITIONS[node.type]))
    name = normal(re.split(r"[<\[]", written)[0])  # without type parameters
    receiver = node.child_by_field_name("receiver")
    if receiver is None:
        return name
    # Go's `func (p *Pool[T]) Get()` is `Pool.Get`.
    owner = normal(text(receiver).partition("[")[0]).rpartition(".")[2]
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
