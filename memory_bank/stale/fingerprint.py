"""Fingerprints of code, which formatting leaves unchanged. Hooks never import this.

A fingerprint is the hash of a form: the code without its layout, comments or quoting. It starts with the name of its
method, and is only ever compared with one made the same way. So once a method is released, what it gives must never
change.
"""

import hashlib
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from tree_sitter import Node

from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.errors import MemoryBankError
from memory_bank.stale import definitions, parsing, references
from memory_bank.stale.parsing import node_text
from memory_bank.stale.references import Anchor

# The tree method has no name, and releases that know no other still read it: the syntax tree in these languages, and
# the whole file's words in any other, whichever grammars are added later.
TREE_METHOD = ""
_TREE_GRAMMARS = ("python", "javascript", "typescript", "tsx", "go", "rust")
TOKEN_METHOD = "t1"  # a definition's tokens, in the languages of `definitions.TABLES`
_DIGITS = 12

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


class NotChecked(Exception):
    """An anchor cannot be judged here. The message says why."""


class _TooDeep(Exception):
    """The code is nested more deeply than recursion can follow."""


class Source:
    """One file, parsed at most once."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.checksum = references.checksum(data)
        self._grammar = parsing.grammar_of(path)

    @cached_property
    def _root(self) -> Node | None:
        return parsing.parse(self.path, self.data)

    @cached_property
    def definitions(self) -> dict[str, list[Node]]:
        """Map the dotted name of each definition to its nodes. A file that is not parsed has none."""
        if self._root is None:
            return {}
        if self._grammar in _TREE_GRAMMARS:
            return definitions.find_by_field(self._root)
        return definitions.find_by_table(self._root, self._grammar)

    def defined_as(self, symbol: str) -> list[str]:
        """Return the full names of the definitions that a symbol could mean."""
        if self._grammar in _TREE_GRAMMARS:
            return definitions.names_matching(symbol, self.definitions)
        return definitions.table_names_matching(symbol, self.definitions, self.data)

    def spans(self, symbol: str, line: int) -> bool:
        """Return True if the line lies in the symbol, or if that cannot be told."""
        nodes = self._nodes(symbol)
        return not nodes or any(self._line(node.start_byte) <= line <= self._line(node.end_byte) for node in nodes)

    def anchor(self, symbol: str = "") -> Anchor:
        """Make an anchor by the best method for this file. A symbol that is only a word in it covers all of it."""
        names = self.defined_as(symbol) if symbol else [""]
        if len(names) > 1 and self._uses_tree:
            raise MemoryBankError(f"{symbol} could be {' or '.join(names[:4])} in {self.path}; give the full name")
        if len(names) == 1:
            symbol = names[0]
        if names and self._root and not self._uses_tree:
            code = self._by_tokens(symbol)
        else:
            code = self._by_tree(symbol)
        if not code:
            raise MemoryBankError(
                f"{self.path} does not define {symbol}; check the name, or leave it out to anchor the file"
            )
        return Anchor(self.path, symbol, code, self.checksum)

    def fingerprint_like(self, old: Anchor) -> str:
        """Return an anchor's present fingerprint by its own method, or "" if its symbol is not here.

        Raise `NotChecked` if that method cannot be used.
        """
        method = _method_of(old.fingerprint)
        if method not in (TREE_METHOD, TOKEN_METHOD):
            raise NotChecked("a later release made its fingerprint; upgrade Memory Bank")
        needs_parser = method == TOKEN_METHOD or (self._grammar in _TREE_GRAMMARS and self._is_small)
        if needs_parser and self._root is None:
            raise NotChecked(self._why_unparsed)
        if method == TREE_METHOD:
            return self._by_tree(old.symbol)
        code = self._by_tokens(old.symbol)
        if not code and self._may_be_misread(old.symbol):
            raise NotChecked("the file has syntax that the parser cannot read")
        return code

    def warning(self, symbol: str) -> str:
        """Return why an anchor to this symbol covers more than one definition, or ""."""
        names = self.defined_as(symbol)
        if len(names) > 1:
            return f"{symbol} could be {' or '.join(names[:4])} in {self.path}, so the note is anchored to them all"
        if names:
            return ""
        reason = "the parser finds no definition of it" if self._root else self._why_unparsed
        return f"{symbol} cannot be anchored, since {reason}; any change to {self.path} will make the note stale"

    @property
    def _is_small(self) -> bool:
        return len(self.data) <= parsing.MAX_PARSED_BYTES

    @property
    def _uses_tree(self) -> bool:
        """Return True if the tree method parses this file."""
        return self._grammar in _TREE_GRAMMARS and self._root is not None

    @property
    def _why_unparsed(self) -> str:
        if not self._grammar:
            return "files of this type are not parsed"
        if not self._is_small:
            return "the file is too large to parse"
        return f"the tree-sitter grammar for {self._grammar} is not installed"

    def _line(self, position: int) -> int:
        return self.data.count(b"\n", 0, position) + 1

    def _may_be_misread(self, symbol: str) -> bool:
        """Return True if the file has syntax errors and still holds the name, which may then be defined."""
        if self._root is None or not self._root.has_error:
            return False
        code = parsing.token_form(self.data, self._root, 0, len(self.data), self._grammar)
        return _has_last_word(symbol, code.encode("latin-1"))

    def _by_tree(self, symbol: str) -> str:
        if not self._uses_tree:
            if symbol and not _has_last_word(symbol, self.data):
                return ""
            return _digest(_text_form(self.path, self.data))
        nodes = self._nodes(symbol)
        if not nodes:
            return ""
        try:
            return _digest(_tree_form(nodes))
        except _TooDeep:
            return _digest(_text_form(self.path, b"\n".join(node.text or b"" for node in nodes)))

    def _by_tokens(self, symbol: str) -> str:
        ranges = [(0, len(self.data))]
        if symbol:
            extents = map(definitions.extent, self._nodes(symbol))
            ranges = [(first.start_byte, last.end_byte) for first, last in extents]
        if not ranges or self._root is None:
            return ""
        # Overloads may change places.
        forms = sorted(parsing.token_form(self.data, self._root, start, end, self._grammar) for start, end in ranges)
        return TOKEN_METHOD + _digest("\n".join(forms))

    def _nodes(self, symbol: str) -> list[Node]:
        if self._root is None:
            return []
        if not symbol:
            return [self._root]
        if self._uses_tree:
            return self.definitions.get(definitions.dotted_name(symbol), [])
        return [node for name in self.defined_as(symbol) for node in self.definitions[name]]


def load_source(bank: Bank, path: str) -> Source | None:
    """Read a project file for fingerprinting. Return None if the path is not a file of the project."""
    data = references.read_file(bank, path)
    return None if data is None else Source(path, data)


def make_anchor(bank: Bank, path: str, symbol: str = "") -> Anchor:
    """Return an anchor to a file, symbol or folder as it is now. A folder's has no fingerprint."""
    if not references.exists(bank, path):
        raise MemoryBankError(f"there is no {path} in {bank.project}; name a file or folder that exists")
    source = load_source(bank, path)
    if source is None:
        if symbol:
            raise MemoryBankError(f"{path} is not a file of this project, so it has no {symbol}; leave the symbol out")
        return Anchor(path)
    return source.anchor(symbol)


def warnings(bank: Bank, note: Note) -> list[str]:
    """Return a warning for each symbol of a newly anchored note that covers more than was asked for."""
    found = []
    for each in references.anchors_in_note(note):
        source = load_source(bank, each.path) if each.symbol and each.fingerprint else None
        if source and (warning := source.warning(each.symbol)):
            found.append(warning)
    return found


def _method_of(code: str) -> str:
    if re.fullmatch("[0-9a-f]+", code):
        return TREE_METHOD
    return code[:-_DIGITS] or code


def _has_last_word(symbol: str, data: bytes) -> bool:
    word = definitions.dotted_name(symbol).rpartition(".")[2].encode()
    return bool(word and re.search(rb"(?<!\w)%s(?!\w)" % re.escape(word), data))


def _digest(form: str) -> str:
    return hashlib.sha256(form.encode()).hexdigest()[:_DIGITS]


def _tree_form(nodes: Sequence[Node]) -> str:
    """Return the nodes' tokens and nesting. Node types are left out, so that a grammar may rename them."""
    return _joined([_node_form(node, 0) for node in nodes])


def _joined(forms: list[str]) -> str:
    return " ".join(form for form in forms if form)


def _node_form(node: Node, depth: int) -> str:
    if node.type in _LAYOUT or node.type in _PUNCTUATION:
        return ""
    if depth > _MAX_DEPTH:
        raise _TooDeep
    token = _leaf_form(node, depth)
    if token is not None:
        return token
    members = [child for child in node.named_children if child.type not in _LAYOUT]
    if len(members) == 1 and _is_transparent(node, members[0]):
        return _node_form(members[0], depth + 1)
    if _is_empty(node, members):
        return ""
    return f"({_joined(_child_forms(node, depth + 1))})"


def _leaf_form(node: Node, depth: int) -> str | None:
    """Return the form of a node that is taken whole, or None for one that is made of parts."""
    kind = node.type
    if kind in ("string", "concatenated_string") and node.is_named:
        return _string_form(node, depth)
    if kind in _NUMBERS and node.is_named:
        return _number_form(node_text(node))
    if kind == "jsx_text":
        return " ".join(node_text(node).split())
    if not node.child_count or kind.endswith("string_literal") or kind in ("char_literal", "format_specifier"):
        return node_text(node)
    return None


def _child_forms(node: Node, depth: int) -> list[str]:
    """Return the forms of a node's parts, the same for all spellings that mean the same."""
    kind = node.type
    parts = _forms_with_imports_sorted(node, depth)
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


def _forms_with_imports_sorted(node: Node, depth: int) -> list[str]:
    """Return the forms of a node's children, with each run of imports sorted, since formatters reorder them."""
    is_sorted_list = node.type in _SORTED_LISTS
    parts = []
    for is_sorted, run in groupby(node.children, key=lambda child: is_sorted_list or _is_sorted_item(child)):
        forms = [_node_form(child, depth) for child in run]
        parts += sorted(forms) if is_sorted else forms
    return parts


def _ungrouped(operand: Node, form: str, operator: str) -> str:
    """Drop the brackets round an operand with the same operator, so that `a && (b && c)` is `a && b && c`."""
    if _operator(operand) == operator:
        return form[1:-1]
    return form


def _operator(node: Node) -> str:
    while node.type in _WRAPPERS and node.named_child_count == 1:
        node = node.named_children[0]
    if node.type != "binary_expression":
        return ""
    return node_text(node.child_by_field_name("operator"))


def _parent_kind(node: Node) -> str:
    return node.parent.type if node.parent else ""


def _is_sorted_item(node: Node) -> bool:
    return node.type in _SORTED_ITEMS or (node.type == "mod_item" and not node.child_by_field_name("body"))


def _is_transparent(node: Node, member: Node) -> bool:
    """Return True if the node adds nothing to its one member."""
    kind = node.type
    above = _parent_kind(node)
    if kind in _LISTS:
        return all(child.type != "," for child in node.children)
    if kind in ("formal_parameters", "required_parameter"):
        return above in ("arrow_function", "formal_parameters") and member.type in ("identifier", "required_parameter")
    if kind == "block":  # rustfmt adds and drops these braces
        if above not in ("match_arm", "closure_expression"):
            return False
        return member.type != "expression_statement" or _is_jump_or_block(member)
    if kind == "expression_statement":
        # Only at the end of a Rust block does a semicolon mean something.
        is_last = above == "block" and node.next_sibling is not None and node.next_sibling.type == "}"
        return not is_last or _is_jump_or_block(node)
    if kind == "argument_list":
        return member.type == "generator_expression"
    if kind in ("parameter_list", "parameter_declaration"):
        return member.type != "variadic_parameter_declaration" and member.named_child_count <= 1
    return kind in _WRAPPERS


def _is_jump_or_block(statement: Node) -> bool:
    return statement.named_children[0].type in _JUMPS or node_text(statement).endswith("}")


def _is_empty(node: Node, members: Sequence[Node]) -> bool:
    """Return True for what formatters add or drop: `()` in `class A():` and `new A()`, a stray `;`, JSX's `{" "}`."""
    above = _parent_kind(node)
    if node.type == "jsx_expression":
        return above != "jsx_attribute" and [node_text(member)[1:-1] for member in members] == [" "]
    if node.type in ("argument_list", "arguments"):
        return not members and above in ("class_definition", "new_expression")
    return node.type == "empty_statement" and above != "for_statement"


def _string_form(node: Node, depth: int) -> str:
    """Return a string in double quotes, however it was quoted or split."""
    literals = node.named_children if node.type == "concatenated_string" else [node]
    pieces = []
    prefix = ""
    for literal in literals:
        opening = node_text(literal.children[0]).lower() if literal.type == "string" else ""
        if "b" in opening:
            prefix = "b"
        for child in literal.named_children:
            if child.type == "interpolation":
                pieces.append(_node_form(child, depth + 1))
            elif child.type not in _LAYOUT:
                pieces.append(_unquoted(node_text(child), opening))
    content = "".join(pieces)
    if _parent_kind(node) == "expression_statement":  # a docstring, which formatters indent and trim
        content = " ".join(content.split())
    return f'{prefix}"{content}"'


def _unquoted(content: str, opening: str) -> str:
    """Return a string's content with uniform escapes. `opening` is its prefix and first quote, such as `rf"`."""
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


def _number_form(literal: str) -> str:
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


def _text_form(path: str, source: bytes) -> str:
    """Return an unparsed file's words and signs, without spacing, quote style or trailing commas."""
    content = source.decode("latin-1")
    if "\0" in content:
        return content
    if path.lower().endswith((".yml", ".yaml")):
        content = _with_depths(content)
    content = re.sub(r",(?=\s*+[)\]}])", "", content.replace("'", '"'))
    return " ".join(re.findall(r"\w+|\S", content))


def _with_depths(content: str) -> str:
    """Start each line of YAML with its depth, so that nesting counts and the width of an indent does not."""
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
