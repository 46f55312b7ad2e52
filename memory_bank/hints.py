"""The names of `typing` for modules that hooks load. Importing `typing` itself takes an eighth of a hook's time.

Type checkers see the real names. At run time each is the least that lets an annotation or a class be evaluated.
"""

__all__ = ["TYPE_CHECKING", "Any", "Literal", "NamedTuple", "TypeVar", "TypedDict", "cast"]

TYPE_CHECKING = False  # type checkers take this name for true

if TYPE_CHECKING:
    from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, cast
else:
    from collections import namedtuple

    Any = object

    def TypeVar(name, bound=object):
        return bound

    def cast(_type, value):
        return value

    class Literal:
        def __class_getitem__(cls, values):
            return str

    class TypedDict(dict):
        def __init_subclass__(cls, total=True):
            pass

    class _NamedTupleMaker(type):
        def __new__(cls, name, bases, namespace):
            if not bases:  # NamedTuple itself
                return super().__new__(cls, name, bases, namespace)
            body = super().__new__(cls, name, (), namespace)  # every Python version can read annotations from this
            fields = body.__annotations__
            defaults = [namespace[field] for field in fields if field in namespace]
            made = namedtuple(name, fields, defaults=defaults, module=body.__module__)
            made.__annotations__ = fields
            for key, value in namespace.items():
                if key not in fields and not key.startswith(("__annotat", "__class")):
                    setattr(made, key, value)
            return made

    class NamedTuple(metaclass=_NamedTupleMaker):
        pass
