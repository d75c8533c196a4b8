"""What plug-ins share: each may be given as an object or as text, and a policy or a rule also as a plain function."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Generic, NamedTuple, TypeVar

from kmeans_engine.plugins.registry import Names
from kmeans_engine.plugins.text import parse, shortened, written

Given = TypeVar("Given")
Plugin = TypeVar("Plugin")


@dataclass(frozen=True)
class PlainFunction:
    """A function, and the keyword arguments that it takes after the engine's own."""

    function: Callable[..., Any]
    options: tuple[tuple[str, Any], ...] = ()

    def call(self, *arguments: Any) -> Any:
        return self.function(*arguments, **dict(self.options))


@dataclass(frozen=True)
class Kind(Generic[Plugin]):
    """Policies, criteria, metrics or refinements.

    Attributes:
        names: Their registered names.
        base: The class that they extend.
        adapter: The subclass of `base` and `PlainFunction` that wraps a function, or None if one function cannot do.
        arguments: What the engine passes to such a function.
        example: A text form, for error messages.
        bare: How many leading arguments the text form writes without their keywords.
        advice: Ends the error for an object of the wrong type.
    """

    names: Names
    base: type
    adapter: Callable[..., Plugin] | None
    arguments: tuple[str, ...]
    example: str
    bare: int
    advice: str = ""

    def convert(self, setting: str, given: Any) -> Plugin:
        """The object that `given` stands for. Errors call it `setting`."""
        if isinstance(given, self.base):
            return given  # type: ignore[return-value]
        if isinstance(given, str):
            return parse(given, self._build, f"write a {self.names.noun} as in {self.example!r}.")
        if isinstance(given, type):
            raise TypeError(f"{setting}={given.__name__} is a class; pass an instance, {given.__name__}(...).")
        if self.adapter is None or not callable(given):
            function = f"a function of ({', '.join(self.arguments)}), " if self.adapter else ""
            raise TypeError(
                f"{setting}={shortened(repr(given))} is not a {self.names.noun}; pass a {self.base.__name__}, "
                f"{function}or text such as {self.example!r}.{self.advice}"
            )
        if isinstance(given, partial) and not given.args:
            return self._adapt(given.func, [], given.keywords)
        return self._adapt(given, [], {})

    def text(self, plugin: Any) -> str:
        """The name, and every argument but those left at a default of None.

        An object's arguments are read from attributes of the same names; a missing one is written `...`.
        """
        target: Any
        if isinstance(plugin, PlainFunction):
            target = plugin.function
            arguments = dict(plugin.options)
            layout = _layout(target, len(self.arguments), self.bare)
        else:
            target = type(plugin)
            layout = _class_layout(target, 0, self.bare)
            arguments = {keyword: getattr(plugin, keyword, ...) for keyword in layout.keywords}
        parts = [
            written(value) if keyword in layout.bare else f"{keyword}={written(value)}"
            for keyword, value in arguments.items()
            if value is not None or keyword not in layout.optional
        ]
        return self.names.name_of(target) + (f"({', '.join(parts)})" if parts else "")

    def _build(self, name: str, values: list[Any], keywords: dict[str, Any]) -> Any:
        target = self.names.load(name)
        if isinstance(target, type) and issubclass(target, self.base):
            try:
                return target(*values, **keywords)
            except TypeError:
                _bind(name, target, values, keywords)  # explains a mismatch in the words of the text
                raise
        if isinstance(target, self.base):
            _bind(name, lambda: target, values, keywords)
            return target
        if self.adapter is None or isinstance(target, type) or not callable(target):
            raise TypeError(
                f"The {self.names.noun} {name!r} is {shortened(repr(target))}; "
                f"its package must register a {self.base.__name__}{' or a function' if self.adapter else ''}."
            )
        return self._adapt(target, values, keywords)

    def _adapt(self, function: Callable[..., Any], values: list[Any], keywords: Mapping[str, Any]) -> Plugin:
        """Wrap a function with the arguments that follow the engine's own, defaults included."""
        assert self.adapter is not None
        name = getattr(function, "__name__", "It")
        subject = f"A {self.names.noun} is called with ({', '.join(self.arguments)}). {name}"
        bound = _bind(subject, function, [*self.arguments, *values], keywords)
        bound.apply_defaults()
        positional = list(zip(bound.signature.parameters, bound.args, strict=False))
        return self.adapter(function, (*positional[len(self.arguments) :], *bound.kwargs.items()))


class Converted(Generic[Given, Plugin]):
    """A dataclass field that accepts any form of a plug-in, and holds the object."""

    def __init__(self, kind: Kind[Plugin], default: Plugin) -> None:
        self._kind = kind
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Plugin:
        return self._default if instance is None else instance.__dict__[self._name]

    def __set__(self, instance: object, given: Given) -> None:
        instance.__dict__[self._name] = given if given is self._default else self._kind.convert(self._name, given)


class _Layout(NamedTuple):
    """A signature's parameters: all, those written without their keywords, and those whose default is None."""

    keywords: list[str]
    bare: list[str]
    optional: list[str]


def _layout(target: Callable[..., Any], skipped: int, bare: int) -> _Layout:
    parameters = list(inspect.signature(target).parameters.values())[skipped:]
    return _Layout(
        [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)],
        [p.name for p in parameters[:bare] if p.kind != p.KEYWORD_ONLY],
        [p.name for p in parameters if p.default is None],
    )


_class_layout = lru_cache(maxsize=256)(_layout)  # only for classes: a cached function could keep a user's data alive


def _bind(
    name: str, target: Callable[..., Any], values: list[Any], keywords: Mapping[str, Any]
) -> inspect.BoundArguments:
    """Match arguments to a signature. The error for a mismatch begins with `name`."""
    signature = inspect.signature(target)
    try:
        return signature.bind(*values, **keywords)
    except TypeError as error:
        takes = ", ".join(str(p.replace(annotation=p.empty)) for p in signature.parameters.values())
        raise TypeError(f"{name} takes ({takes}), and was given other arguments: {error}.") from None
