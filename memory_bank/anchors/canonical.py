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
_LOGICAL_OPERATORS = ("&&", "||", "??")
_ESCAPE = r"""(?sx)
    \\(
        ['"]
      | [xuU][0-9a-fA-F]{2,8}    # \xFF, \u00e9
      | N\{[^}]*\}               # \N{EM DASH}
      | .
    )
"""


class TooDeep(Exception):
    """The code is nested more deeply than recursion can follow."""


def of_nodes(nodes: Sequence[Node]) -> str:
    return _joined([_form(node, 0) for node in nodes])


def _joined(forms: list[str]) -> str:
    return " ".join(form for form in forms if form)


def _form(node: Node, depth: int) -> str:
    if node.type in _LAYOUT or node.type in _PUNCTUATION:
        return ""
    if depth > _MAX_DEPTH:
        raise TooDeep
    token = _token(node, depth)
    if token is not None:
        return token
    members = [child for child in node.named_children if child.type not in _LAYOUT]
    if len(members) == 1 and _is_transparent(node, members[0]):
        return _form(members[0], depth + 1)
    if _is_empty(node, members):
        return ""
    return f"({_joined(_parts(node, depth + 1))})"


def _token(node: Node, depth: int) -> str | None:
    """The form of a node that is taken whole. None for one that is made of parts."""
    kind = node.type
    if kind in ("string", "concatenated_string") and node.is_named:
        return _string(node, depth)
    if kind in _NUMBERS and node.is_named:
        return _number(text(node))
    if kind == "jsx_text":
        return " ".join(text(node).split())
    if not node.child_count or kind.endswith("string_literal") or kind in ("char_literal", "format_specifier"):
        return text(node)
    return None


def _parts(node: Node, depth: int) -> list[str]:
    kind = node.type
    parts = []
    # Formatters sort imports.
    for is_sorted, run in groupby(node.children, key=lambda child: kind in _SORTED_LISTS or _is_sorted_item(child)):
        forms = [_form(child, depth) for child in run]
        parts += sorted(forms) if is_sorted else forms
    if kind in _KEYED and node.children[0].type == "string":  # `{"a": 1}` is `{a: 1}`
        parts[0] = parts[0][1:-1]
    elif kind == "array_expression":  # `[0; 3]` is not `[0, 3]`
        parts += [";" for child in node.children if child.type == ";"]
    elif kind == "subscript" and len(node.named_children) == 2:  # `a[0,]` is not `a[0]`
        parts += ["," for child in node.children if child.type == ","]
    elif kind == "token_tree":  # `vec!(1)` is `vec![1]`
        parts = parts[1:-1]
    elif kind == "binary_expression" and len(parts) > 1 and parts[1] in _LOGICAL_OPERATORS:
        operator = parts[1]
        left = _ungrouped(node.children[0], parts[0], operator)
        right = _ungrouped(node.children[-1], parts[-1], operator)
        parts = [left, operator, right]
    return parts


def _ungrouped(operand: Node, form: str, operator: str) -> str:
    """`a && (b && c)` is `a && b && c`."""
    if _operator(operand) == operator:
        return form[1:-1]
    return form


def _operator(node: Node) -> str:
    while node.type in _WRAPPERS and node.named_child_count == 1:
        node = node.named_children[0]
    if node.type != "binary_expression":
        return ""
    return text(node.child_by_field_name("operator"))


def _parent_kind(node: Node) -> str:
    return node.parent.type if node.parent else ""


def _is_sorted_item(node: Node) -> bool:
    return node.type in _SORTED_ITEMS or (node.type == "mod_item" and not node.child_by_field_name("body"))


def _is_transparent(node: Node, member: Node) -> bool:
    """Whether the node adds nothing to its one member."""
    kind = node.type
    above = _parent_kind(node)
    if kind in _LISTS:
        return all(child.type != "," for child in node.children)
    if kind in ("formal_parameters", "required_parameter"):
        return above in ("arrow_function", "formal_parameters") and member.type in ("identifier", "required_parameter")
    if kind == "block":  # rustfmt adds and drops these braces
        if above not in ("match_arm", "closure_expression"):
            return False
        return member.type != "expression_statement" or _jumps(member)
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
    above = _parent_kind(node)
    if node.type == "jsx_expression":
        return above != "jsx_attribute" and [text(member)[1:-1] for member in members] == [" "]
    if node.type in ("argument_list", "arguments"):
        return not members and above in ("class_definition", "new_expression")
    return node.type == "empty_statement" and above != "for_statement"


def _string(node: Node, depth: int) -> str:
    """One string in double quotes, however it was quoted or split."""
    literals = node.named_children if node.type == "concatenated_string" else [node]
    pieces = []
    prefix = ""
    for literal in literals:
        opening = text(literal.children[0]).lower() if literal.type == "string" else ""
        if "b" in opening:
            prefix = "b"
        for child in literal.named_children:
            if child.type == "interpolation":
                pieces.append(_form(child, depth + 1))
            elif child.type not in _LAYOUT:
                pieces.append(_unquoted(text(child), opening))
    content = "".join(pieces)
    if _parent_kind(node) == "expression_statement":  # a docstring, which formatters indent and trim
        content = " ".join(content.split())
    return f'{prefix}"{content}"'


def _unquoted(content: str, opening: str) -> str:
    """`opening` is the string's prefix and first quote, such as `rf"`."""
    if "f" in opening:
        content = content.replace("{{", "{").replace("}}", "}")
    if "r" in opening:
        return content.replace("\\", "\\\\")
    return re.sub(_ESCAPE, _plain_escape, content)


def _plain_escape(match: re.Match[str]) -> str:
    escaped = match[1]
    if escaped in ("'", '"'):
        return escaped
    if len(escaped) > 1:
        return match[0].lower()
    return match[0]


def _number(literal: str) -> str:
    literal = literal.lower()
    is_float = not literal.startswith("0x") and ("." in literal or "e" in literal)
    if not is_float:
        return literal
    try:
        value = repr(float(literal.rstrip("ij")))
    except ValueError:
        return literal
    if literal.endswith(("i", "j")):
        return f"{value}i"
    return value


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
    rows = []
    open_indents = [0]
    for row in content.split("\n"):
        if not row.strip():
            continue
        indent = len(row) - len(row.lstrip(" -"))
        while open_indents[-1] > indent:
            open_indents.pop()
        if indent > open_indents[-1]:
            open_indents.append(indent)
        if not row.lstrip().startswith("#"):
            rows.append(f"{len(open_indents)} {row}")
    return "\n".join(rows)
