"""The package's bytecode in one file of the bundle. Finding and opening each module is a third of a hook's imports.

The file holds the index's length, the index, and then each module's code. Without it, modules load as usual.
"""

import marshal
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
else:
    ModuleSpec = type(sys.__spec__)  # importlib would cost every hook another import

# Bytecode fits only the Python that wrote it.
_FILE = os.path.join(".runtime", f"code.{sys.implementation.name}-{sys.hexversion:x}")
_LENGTH_BYTES = 4
_PYC_HEADER_BYTES = 16

_Index = dict[str, tuple[int, int, str]]  # by module: where its code starts, its size, and its source in the bundle


def write(bundle: str) -> None:
    """Gather the `.pyc` files of a bundle that has just been compiled."""
    from importlib.util import cache_from_source
    from pathlib import Path

    index: _Index = {}
    code = bytearray()
    for source in sorted(Path(bundle, "memory_bank").rglob("*.py")):
        compiled = Path(cache_from_source(str(source)))
        if not compiled.exists():
            continue
        relative = source.relative_to(bundle)
        name = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
        content = compiled.read_bytes()[_PYC_HEADER_BYTES:]
        index[name] = (len(code), len(content), str(relative))
        code += content
    head = marshal.dumps(index)
    Path(bundle, _FILE).write_bytes(len(head).to_bytes(_LENGTH_BYTES) + head + code)


def use() -> None:
    """From now on, import this package's modules from the bundle's file, if there is a sound one."""
    if not hasattr(os, "pread"):
        return
    try:
        sys.meta_path.insert(0, _Importer(os.path.dirname(os.path.dirname(__file__))))
    except (OSError, EOFError, ValueError, TypeError):
        return


class _Importer:
    def __init__(self, bundle: str) -> None:
        self._bundle = bundle
        # It stays open, so a hook keeps to one release even if the bundle is replaced under it.
        self._descriptor = os.open(os.path.join(bundle, _FILE), os.O_RDONLY)
        file_size = os.fstat(self._descriptor).st_size
        length = min(int.from_bytes(os.pread(self._descriptor, _LENGTH_BYTES, 0)), file_size)
        self._index: _Index = dict(marshal.loads(os.pread(self._descriptor, length, _LENGTH_BYTES)))
        self._start = _LENGTH_BYTES + length
        if self._start + sum(size for _, size, _ in self._index.values()) != file_size:
            raise ValueError("the file is cut short")

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        if name not in self._index:
            return None
        source = f"{self._bundle}/{self._index[name][2]}"
        spec = ModuleSpec(name, self, origin=source)  # type: ignore[arg-type]
        spec.has_location = True
        spec.cached = ""  # or Python works out the name of a `.pyc` that is never read
        if source.endswith("/__init__.py"):
            spec.submodule_search_locations = [source.removesuffix("/__init__.py")]
        return spec

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        offset, size, _ = self._index[module.__name__]
        exec(marshal.loads(os.pread(self._descriptor, size, self._start + offset)), vars(module))
