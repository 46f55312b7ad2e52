"""The shape of the package as a whole."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imported_names(node):
    """Yield the dotted names that code imports when it runs, inside its functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
        yield from imported_names(child)


def test_no_modules_import_each_other_in_a_cycle():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "memory_bank").rglob("*.py")
    }
    imports = {
        module: {
            name if name in paths else name.rpartition(".")[0] for name in imported_names(ast.parse(path.read_bytes()))
        }
        for module, path in paths.items()
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())  # a CycleError names the modules
    assert order.index("memory_bank.errors") < order.index("memory_bank.files")
