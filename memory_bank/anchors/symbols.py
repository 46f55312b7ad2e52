"""The definitions in a file, by their dotted names."""

import re

from tree_sitter import Node

from memory_bank.anchors.grammars import text

# Each kind of definition, and the field that names it.
_DEFINITIONS = {
    **dict.fromkeys(
        (
            *("function_definition", "class_definition"),
            *("function_declaration", "generator_function_declaration", "function_signature", "variable_declarator"),
            *("class_declaration", "abstract_class_declaration", "method_definition", "public_field_definition"),
            *("interface_declaration", "type_alias_declaration", "enum_declaration", "internal_module"),
            *("method_signature", "abstract_method_signature"),
            *("method_declaration", "type_spec", "type_alias", "const_spec", "var_spec"),
            *("function_item", "function_signature_item", "struct_item", "enum_item", "union_item", "trait_item"),
            *("const_item", "static_item", "type_item", "mod_item", "macro_definition"),
        ),
        "name",
    ),
    **dict.fromkeys(("assignment", "assignment_expression", "type_alias_statement"), "left"),
    "field_definition": "property",
    "pair": "key",
    "impl_item": "type",
}
_VALUES = ("assignment", "assignment_expression", "variable_declarator", "const_spec", "var_spec", "pair")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "lambda")


def normal(symbol: str) -> str:
    """`Pool::get`, `Pool#get` and `(*Pool).get()` are all `Pool.get`."""
    return ".".join(word for word in re.findall(r"[\w$]+", symbol) if word not in ("prototype", "exports", "module"))


def definitions(root: Node) -> dict[str, list[Node]]:
    """Several nodes share a name where there are overloads, decorators, attributes or `impl` blocks."""
    found: dict[str, list[Node]] = {}
    pending = [(root, "", False)]
    while pending:
        node, scope, is_local = pending.pop()
        name = _name(node)
        if name and (not is_local or node.type not in _VALUES or _holds_function(node)):
            scope = f"{scope}.{name}".lstrip(".")
            found.setdefault(scope, []).extend(_with_trimmings(node))
        is_local = is_local or any(kind in node.type for kind in ("function", "method", "lambda"))
        pending += ((child, scope, is_local) for child in reversed(node.named_children))
    return found


def matching(symbol: str, names: dict[str, list[Node]]) -> list[str]:
    wanted = normal(symbol)
    return [wanted] if wanted in names else [name for name in names if name.endswith(f".{wanted}")]


def _name(node: Node) -> str:
    if node.type not in _DEFINITIONS:
        return ""
    name = normal(re.split(r"[<\[]", text(node.child_by_field_name(_DEFINITIONS[node.type])))[0])
    if receiver := node.child_by_field_name("receiver"):
        return ".".join([*normal(text(receiver).partition("[")[0]).split(".")[-1:], name])
    return name


def _holds_function(node: Node) -> bool:
    return any(child.type in _FUNCTION_VALUES for child in node.named_children)


def _with_trimmings(node: Node) -> list[Node]:
    if node.parent and node.parent.type == "decorated_definition":
        return [node.parent]
    nodes = [node]
    while (above := nodes[0].prev_named_sibling) and above.type in ("attribute_item", "decorator", "line_comment"):
        nodes.insert(0, above)
    return nodes
