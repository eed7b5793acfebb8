"""Converts a parameter to a class that is known only in the kernel.

The function's source is copied into the injected cell, so that the executed notebook also runs without nbrail. It
identifies classes by name, since it can import no library and a notebook may shadow `type`, `list` or `set`.
"""

from typing import Any


def _convert_parameter(name: str, cls: Any, value: Any, text: str) -> Any:
    """Convert value, whose source is text, to the class of the parameter's default or annotation."""
    bases, value_class = {base.__name__ for base in getattr(cls, "__mro__", ())}, value.__class__.__name__
    sequences = {"list", "tuple", "set", "frozenset"}
    if not bases or value.__class__ is cls or (value is None and "str" not in bases):
        return value
    try:
        if "Enum" in bases:
            return {**cls.__members__, **{f"{member.value}": member for member in cls}}[text]
        if bases & {"bool", "bool_"}:
            return ("false", "true", "no", "yes", "off", "on", "0", "1").index(text.lower()) % 2 == 1
        if bases & {*sequences, "ndarray", "dict"}:
            if value_class not in ({"dict"} if "dict" in bases else sequences):
                raise TypeError("write it as a Python literal")
            if "ndarray" in bases:
                return __import__("numpy").array(value)
            return cls(value) if cls.__name__ in sequences else value
        if "int" in bases and value_class == "float":
            return value
        if bases & {"int", "float", "str", "Decimal", "UUID", "PurePath", "generic", "Timestamp", "Timedelta"}:
            return cls(text)
        return cls.fromisoformat(text) if bases & {"date", "time"} else value
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        expected = "one of " + ", ".join(cls.__members__) if "Enum" in bases else f"a {cls.__name__} ({error})"
        raise ValueError(f"Parameter {name!r} takes {expected}, not {text!r}.") from None
