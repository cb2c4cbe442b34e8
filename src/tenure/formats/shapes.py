"""The shapes that values can have. One description reads a value, overrides it and gives its schema."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from msgspec import Struct

from tenure.formats.document import Node
from tenure.formats.reading import Reading, UnreadableError, label
from tenure.formats.spelling import SpellingError, listed, quoted, suggestion

Schema: TypeAlias = dict[str, Any]


class Shape(ABC):
    wanted: str
    """Completes "it must be ..."."""

    @abstractmethod
    def takes(self, node: Node) -> bool:
        """Whether the node is of this shape at first sight."""

    @abstractmethod
    def convert(self, node: Node, reading: Reading) -> Any: ...

    @abstractmethod
    def schema(self) -> Schema: ...

    def read(self, node: Node, reading: Reading) -> Any:
        if self.takes(node):
            return self.convert(node, reading)
        match node.value:
            case str(text):
                found = quoted(text)
            case other:
                found = "empty" if other is None else "a list" if isinstance(other, list) else "a mapping"
        raise reading.report(node, f"{label(node)} is {found}", f"It must be {self.wanted}.")

    def override(self, node: Node, path: str, value: Node) -> Node:
        """A copy of the node with `value` at a dotted path. Raises `SpellingError`."""
        raise SpellingError(f"{label(node)} has no key {quoted(path)}", f"It must be {self.wanted}.")

    def replaced(self, node: Node, path: str, value: Node) -> Node:
        if path:
            return self.override(node, path, value)
        return Node(value.value, node.key, value.file, value.line)


class Scalar(Shape):
    def __init__(self, wanted: str, parse: Callable[[str], Any], schema: Schema) -> None:
        self.wanted, self._parse, self._schema = wanted, parse, schema

    def takes(self, node: Node) -> bool:
        return isinstance(node.value, str)

    def convert(self, node: Node, reading: Reading) -> Any:
        return reading.parse(self._parse, str(node.value), node)

    def schema(self) -> Schema:
        return self._schema


class Words(Shape):
    """One of a few words, each standing for a value."""

    def __init__(self, meanings: Mapping[str, Any] | Iterable[str]) -> None:
        self.meanings = meanings if isinstance(meanings, Mapping) else {str(each): each for each in meanings}
        self.wanted = " or ".join(self.meanings)

    def takes(self, node: Node) -> bool:
        return isinstance(node.value, str) and node.value.lower() in self.meanings

    def convert(self, node: Node, reading: Reading) -> Any:
        return self.meanings[str(node.value).lower()]

    def schema(self) -> Schema:
        return {"enum": list(self.meanings)}


class Then(Shape):
    """Another shape, with a further step that may check or change what was read."""

    def __init__(self, shape: Shape, step: Callable[[Any, Node, Reading], Any]) -> None:
        self.wanted, self._shape, self._step = shape.wanted, shape, step

    def takes(self, node: Node) -> bool:
        return self._shape.takes(node)

    def convert(self, node: Node, reading: Reading) -> Any:
        return self._step(self._shape.convert(node, reading), node, reading)

    def schema(self) -> Schema:
        return self._shape.schema()

    def override(self, node: Node, path: str, value: Node) -> Node:
        return self._shape.override(node, path, value)


class Either(Shape):
    """The first of several shapes that takes the node. Only the last may have keys."""

    def __init__(self, *shapes: Shape) -> None:
        self._shapes = shapes
        self.wanted = ", or ".join(shape.wanted for shape in shapes)

    def takes(self, node: Node) -> bool:
        return any(shape.takes(node) for shape in self._shapes)

    def convert(self, node: Node, reading: Reading) -> Any:
        return next(shape for shape in self._shapes if shape.takes(node)).convert(node, reading)

    def schema(self) -> Schema:
        return {"anyOf": [shape.schema() for shape in self._shapes]}

    def override(self, node: Node, path: str, value: Node) -> Node:
        return self._shapes[-1].override(node, path, value)


def _read_all(parts: Iterable[tuple[Shape, Node]], reading: Reading) -> list[Any]:
    """Reads on past a bad part, so that every mistake is found."""
    values, spoilt = [], False
    for shape, node in parts:
        try:
            values.append(shape.read(node, reading))
        except UnreadableError:
            spoilt = True
    if spoilt:
        raise UnreadableError
    return values


def items_of(node: Node) -> list[Node]:
    return node.value if isinstance(node.value, list) else []


def entries_of(node: Node | None) -> dict[str, Node]:
    return node.value if node and isinstance(node.value, dict) else {}


class ListOf(Shape):
    wanted = "a list"

    def __init__(self, item: Shape) -> None:
        self._item = item

    def takes(self, node: Node) -> bool:
        return isinstance(node.value, list | None)

    def convert(self, node: Node, reading: Reading) -> tuple[Any, ...]:
        return tuple(_read_all(((self._item, item) for item in items_of(node)), reading))

    def schema(self) -> Schema:
        return {"type": ["array", "null"], "items": self._item.schema()}

    def override(self, node: Node, path: str, value: Node) -> Node:
        """Every item, unless the path begins with one's position, counted from 0."""
        items = items_of(node)
        head, _, rest = path.partition(".")
        if not items:
            raise SpellingError(f"{label(node)} is empty, so nothing would change")
        if not head.isdecimal():
            return node.holding([self._item.override(item, path, value) for item in items])
        if head not in map(str, range(len(items))):
            raise SpellingError(f"{label(node)} has no item {head}", f"Use 0 to {len(items) - 1}.")
        index = int(head)
        return node.holding(
            [*items[:index], self._item.replaced(items[index], rest, value), *items[index + 1 :]]
        )


class MapOf(Shape):
    """Names of the user's choosing, each with a value."""

    wanted = "a mapping"

    def __init__(self, name: Shape, value: Shape) -> None:
        self._name, self._value = name, value

    def takes(self, node: Node) -> bool:
        return isinstance(node.value, dict | None)

    def convert(self, node: Node, reading: Reading) -> dict[Any, Any]:
        parts = []
        for key, entry in entries_of(node).items():
            parts += [(self._name, Node(key, node.key, entry.file, entry.line)), (self._value, entry)]
        read = _read_all(parts, reading)
        return dict(zip(read[::2], read[1::2], strict=True))

    def schema(self) -> Schema:
        return {"type": ["object", "null"], "additionalProperties": self._value.schema()}

    def override(self, node: Node, path: str, value: Node) -> Node:
        entries = entries_of(node)
        # A name may itself hold dots.
        name = max((key for key in entries if f"{path}.".startswith(f"{key}.")), key=len, default=None)
        if name is None:
            head = path.partition(".")[0]
            raise SpellingError(f"{label(node)} has no {quoted(head)}", suggestion(head, entries))
        return node.holding(
            entries | {name: self._value.replaced(entries[name], path[len(name) + 1 :], value)}
        )


class Key(Struct, frozen=True):
    shape: Shape
    about: str
    required: bool = False
    field: str | None = None
    """Its name in the model, where that differs."""


class Fields(dict[str, Any]):
    """A record's values by field, and the means to report what is wrong between them."""

    def __init__(self, values: Iterable[tuple[str, Any]], node: Node, reading: Reading) -> None:
        super().__init__(values)
        self.node, self.reading = node, reading

    def place(self, key: str) -> Node:
        return entries_of(self.node).get(key, self.node)

    def report(self, key: str, cause: str, remedy: str | None = None) -> UnreadableError:
        return self.reading.report(self.place(key), cause, remedy)


class Record(Shape):
    """Fixed keys. One that is left empty takes its default."""

    def __init__(self, noun: str, build: Callable[[Fields], Any], keys: dict[str, Key]) -> None:
        self.noun, self._build, self.keys = noun, build, keys
        self._required = [name for name, key in keys.items() if key.required]
        self.wanted = f"a mapping with {listed(self._required or keys, 6)}"

    def takes(self, node: Node) -> bool:
        return isinstance(node.value, dict) or (node.value is None and not self._required)

    def convert(self, node: Node, reading: Reading) -> Any:
        given = {}
        meant = set()
        for name, entry in entries_of(node).items():
            if name not in self.keys:
                remedy = self._advice(name, entry)
                reading.report(entry, f"{self.noun} has no key {quoted(name)}", remedy)
                meant.add(remedy)
            elif entry.value is not None:
                given[name] = entry
        missing = [name for name in self._required if name not in given]
        # A key that was only misspelt is one mistake, not two.
        if unsaid := [name for name in missing if suggestion(name, [name]) not in meant]:
            remedy = f"Add it. {self.keys[unsaid[0]].about}" if len(unsaid) == 1 else "Add them."
            reading.report(node, f"{self.noun} lacks {listed(unsaid)}", remedy)
        values = _read_all(((self.keys[name].shape, entry) for name, entry in given.items()), reading)
        if missing:
            raise UnreadableError
        fields = (self.keys[name].field or name for name in given)
        return self._build(Fields(zip(fields, values, strict=True), node, reading))

    def _advice(self, name: str, entry: Node) -> str:
        if entry.value is None and name[:1].isdigit():
            return "Inside braces a comma ends a value. Write decimals with a point."
        if entry.value is None and ":" in name:
            return "Put a space after the colon."
        return suggestion(name, self.keys)

    def schema(self) -> Schema:
        return {
            "type": "object" if self._required else ["object", "null"],
            "properties": {
                name: key.shape.schema() | {"description": key.about} for name, key in self.keys.items()
            },
            "required": self._required,
            "additionalProperties": False,
        }

    def override(self, node: Node, path: str, value: Node) -> Node:
        name, _, rest = path.partition(".")
        if name not in self.keys:
            raise SpellingError(f"{self.noun} has no key {quoted(name)}", suggestion(name, self.keys))
        entries = entries_of(node)
        entry = entries.get(name) or Node(None, name, value.file, value.line)
        return node.holding(entries | {name: self.keys[name].shape.replaced(entry, rest, value)})


class Kinds(Shape):
    """Records told apart by their `kind`."""

    wanted = "a mapping with a kind"

    def __init__(self, noun: str, records: dict[str, Record]) -> None:
        self._noun, self.records = noun, records

    def takes(self, node: Node) -> bool:
        return isinstance(node.value, dict)

    def convert(self, node: Node, reading: Reading) -> Any:
        if "kind" not in entries_of(node):
            raise reading.report(node, f"this {self._noun} lacks kind", suggestion("", self.records))
        return reading.parse(self._record, self._kind(node), entries_of(node)["kind"]).convert(node, reading)

    def schema(self) -> Schema:
        return {"anyOf": [record.schema() for record in self.records.values()]}

    def override(self, node: Node, path: str, value: Node) -> Node:
        return self._record(self._kind(node)).override(node, path, value)

    def _kind(self, node: Node) -> str:
        kind = entries_of(node).get("kind")
        return kind.value if kind and isinstance(kind.value, str) else ""

    def _record(self, kind: str) -> Record:
        with suppress(KeyError):
            return self.records[kind]
        raise SpellingError(f"{quoted(kind)} is no kind of {self._noun}", suggestion(kind, self.records))


def into(struct: Callable[..., Any]) -> Callable[[Fields], Any]:
    """The build step of a record whose fields need no further thought."""
    return lambda fields: struct(**fields)
