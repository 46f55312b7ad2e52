"""Code in a form that formatters leave alone: its tokens and their nesting, without layout, comments or quoting.

No node's type is part of the form, so a grammar that renames one changes no fingerprint.
"""

import re
from collections.abc import Sequence
from itertools import groupby

from tree_sitter import Node

from memory_bank.anchors.grammars import text

_MAX_DEPTH = 200
# The nesting already says what these say.
_PUNCTUATION = frozenset((",", ";", "(", ")", "\n", "\0"))
_LAYOUT = frozenset(("comment", "line_comment", "block_comment", "line_continuation", "string_start", "string_end"))
_WRAPPERS = frozenset(("parenthesized_expression", "parenthesized_type", "generic_type_with_turbofish"))
# With one member and no comma, these are just that member.
_LISTS = frozenset(("tuple", "tuple_pattern", "union_type", "intersection_type", "or_pattern"))
_NUMBERS = frozenset(("integer", "float", "number", "int_literal", "float_literal", "imaginary_literal"))
_SORTED_LISTS = frozenset(("import_spec_list", "use_list"))
_SORTED_ITEMS = frozenset(("use_declaration", "extern_crate_declaration"))
_JUMPS = frozenset(("return_expression", "break_expression", "continue_expression"))
_KEYED = frozenset(("pair", "pair_pattern", "property_signature", "method_definition", "enum_assignment"))


class TooDeep(Exception):
    pass


def of_nodes(nodes: Sequence[Node]) -> str:
    return " ".join(filter(None, (_form(node, 0) for node in nodes)))


def _form(node: Node, depth: int) -> str:
    kind = node.type
    if kind in _LAYOUT or kind in _PUNCTUATION:
        return ""
    if depth > _MAX_DEPTH:
        raise TooDeep
    if kind in ("string", "concatenated_string") and node.is_named:
        return _string(node, depth)
    if kind in _NUMBERS and node.is_named:
        return _number(text(node))
    if kind == "jsx_text":
        return " ".join(text(node).split())
    if not node.child_count or kind.endswith("string_literal") or kind in ("char_literal", "format_specifier"):
        return text(node)
    members = [child for child in node.named_children if child.type not in _LAYOUT]
    if len(members) == 1 and _is_transparent(node, members[0]):
        return _form(members[0], depth + 1)
    if _is_empty(node, members):
        return ""
    return f"({' '.join(filter(None, _parts(node, depth + 1)))})"


def _parts(node: Node, depth: int) -> list[str]:
    kind, parts = node.type, []
    for is_sorted, run in groupby(node.children, key=lambda child: kind in _SORTED_LISTS or _is_sorted_item(child)):
        forms = [_form(child, depth) for child in run]
        parts += sorted(forms) if is_sorted else forms
    if kind in _KEYED and node.children[0].type == "string":
        parts[0] = parts[0][1:-1]
    if kind == "array_expression" or (kind == "subscript" and len(node.named_children) == 2):
        # `[0; 3]` is not `[0, 3]`, and `a[0,]` is not `a[0]`.
        parts += [child.type for child in node.children if child.type == (";" if kind != "subscript" else ",")]
    if kind == "token_tree":
        parts = parts[1:-1]
    if kind == "binary_expression" and parts[1:2] in (["&&"], ["||"], ["??"]):
        sides = ((node.children[0], parts[0]), (node.children[-1], parts[-1]))
        left, right = (form[1:-1] if _operator(side) == parts[1] else form for side, form in sides)
        parts = [left, parts[1], right]
    return parts


def _operator(node: Node) -> str:
    while node.type in _WRAPPERS and node.named_child_count == 1:
        node = node.named_children[0]
    return text(node.child_by_field_name("operator")) if node.type == "binary_expression" else ""


def _is_sorted_item(node: Node) -> bool:
    return node.type in _SORTED_ITEMS or (node.type == "mod_item" and not node.child_by_field_name("body"))


def _is_transparent(node: Node, member: Node) -> bool:
    """Whether the node adds nothing to its one member."""
    kind, above = node.type, node.parent.type if node.parent else ""
    if kind in _LISTS:
        return all(child.type != "," for child in node.children)
    if kind in ("formal_parameters", "required_parameter"):
        return above in ("arrow_function", "formal_parameters") and member.type in ("identifier", "required_parameter")
    if kind == "block":  # rustfmt adds and drops these braces
        return above in ("match_arm", "closure_expression") and (
            member.type != "expression_statement" or _jumps(member)
        )
    if kind == "expression_statement":
        # Only at the end of a Rust block does a semicolon mean something.
        is_last = above == "block" and node.next_sibling is not None and node.next_sibling.type == "}"
        return not is_last or _jumps(node)
    if kind == "argument_list":
        return member.type == "generator_expression"
    if kind in ("parameter_list", "parameter_declaration"):
        return member.type != "variadic_parameter_declaration" and member.named_child_count <= 1
    return kind in _WRAPPERS


def _jumps(statement: Node) -> bool:
    return statement.named_children[0].type in _JUMPS or text(statement).endswith("}")


def _is_empty(node: Node, members: Sequence[Node]) -> bool:
    """`class A():`, `new A()`, a stray `;` and JSX's `{" "}`."""
    above = node.parent.type if node.parent else ""
    if node.type == "jsx_expression":
        return above != "jsx_attribute" and [text(member)[1:-1] for member in members] == [" "]
    is_bare_call = node.type in ("argument_list", "arguments") and above in ("class_definition", "new_expression")
    return (is_bare_call and not members) or (node.type == "empty_statement" and above != "for_statement")


def _string(node: Node, depth: int) -> str:
    pieces: list[str] = []
    prefix = ""
    for literal in node.named_children if node.type == "concatenated_string" else [node]:
        opening = text(literal.children[0]).lower() if literal.type == "string" else ""
        prefix = "b" if "b" in opening else prefix
        for child in literal.named_children:
            if child.type == "interpolation":
                pieces.append(_form(child, depth + 1))
            elif child.type not in _LAYOUT:
                pieces.append(_unquoted(text(child), opening))
    content = "".join(pieces)
    is_docstring = node.parent is not None and node.parent.type == "expression_statement"
    return f'{prefix}"{" ".join(content.split()) if is_docstring else content}"'


def _unquoted(content: str, opening: str) -> str:
    if "f" in opening:
        content = content.replace("{{", "{").replace("}}", "}")
    if "r" in opening:
        return content.replace("\\", "\\\\")
    escape = r"""(?s)\\(['"]|[xuU][0-9a-fA-F]{2,8}|N\{[^}]*\}|.)"""
    return re.sub(escape, lambda m: m[1] if m[1] in "'\"" else m[0].lower() if len(m[1]) > 1 else m[0], content)


def _number(literal: str) -> str:
    literal = literal.lower()
    if literal.startswith("0x") or not re.search("[.e]", literal):
        return literal
    try:
        return repr(float(literal.rstrip("ij"))) + "i" * literal.endswith(("i", "j"))
    except ValueError:
        return literal


def of_text(path: str, source: bytes) -> str:
    """For other languages: words and signs, without spacing, quote style or trailing commas."""
    content = source.decode("latin-1")
    if "\0" in content:
        return content
    if path.lower().endswith((".yml", ".yaml")):
        content = _with_depths(content)
    content = re.sub(r",(?=\s*+[)\]}])", "", content.replace("'", '"'))
    return " ".join(re.findall(r"\w+|\S", content))


def _with_depths(content: str) -> str:
    """Where indentation is structure, its depth counts and its width does not."""
    rows, open_indents = [], [0]
    for row in filter(str.strip, content.split("\n")):
        indent = len(row) - len(row.lstrip(" -"))
        while open_indents[-1] > indent:
            open_indents.pop()
        open_indents += [indent] * (indent > open_indents[-1])
        rows.append("" if row.lstrip().startswith("#") else f"{len(open_indents)} {row}")
    return "\n".join(rows)
