"""Puts the imported package back as it was, so that one process can run many hooks and commands."""

_CONTAINERS = (dict, list, set)


class PackageState:
    """The package's global variables and caches, with all that its tables, classes and constant objects hold."""

    def __init__(self, modules):
        self._caches = []
        self._copies = []
        self._seen = set()
        for module in modules:
            self._remember(vars(module))

    def restore(self):
        for cache in self._caches:
            cache.cache_clear()
        for container, copy in self._copies:
            if container == copy:
                continue
            container.clear()
            if isinstance(container, list):
                container.extend(copy)
            else:
                container.update(copy)

    def _remember(self, value):
        if id(value) in self._seen or value is __builtins__:
            return
        self._seen.add(id(value))
        if isinstance(value, _CONTAINERS):
            self._copies.append((value, value.copy()))
        elif hasattr(type(value), "cache_clear") and _is_ours(value.__module__):
            self._caches.append(value)
        for part in _parts(value):
            self._remember(part)


def _parts(value):
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, type):
        return vars(value).values() if _is_ours(value.__module__) else []
    if _is_ours(type(value).__module__) and hasattr(value, "__dict__"):
        return [vars(value)]
    return []


def _is_ours(module_name):
    return module_name.partition(".")[0] == "memory_bank"
