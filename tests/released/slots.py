"""An interface as its slots, which are the places where a value goes in or comes out, and what breaks one."""

from operator import gt, lt

_TIGHTER = {
    **dict.fromkeys(("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"), lt),
    **dict.fromkeys(("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"), gt),
}
_KEPT = ("default", "position", "variable")


def of_schema(schema, root, path, *, out=False):
    """By path. A union's branches share their slots, unless a tag tells them apart."""
    slots = {}

    def visit(schema, path, within):
        if not isinstance(schema, dict):
            return
        slot = slots.setdefault(path, {"out": out})
        if (reference := schema.get("$ref")) and reference not in within:
            visit(resolved(schema, root), path, (*within, reference))
        if tags := schema.get("discriminator", {}).get("mapping"):
            for tag, reference in tags.items():
                visit({"$ref": reference}, (*path, f"<{tag}>"), within)
        else:
            for branch in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
                visit(branch, path, within)
        types = schema.get("type", [])
        slot.setdefault("types", []).extend([types] if isinstance(types, str) else types)
        if words := schema.get("enum", [schema["const"]] if "const" in schema else []):
            slot.setdefault("words", []).extend(words)
        slot |= {key: schema[key] for key in (*_TIGHTER, "default") if key in schema}
        for name, field in schema.get("properties", {}).items():
            visit(field, (*path, name), within)
            slots.setdefault((*path, name), {})["required"] = name in schema.get("required", ())
        for key in ("items", "additionalProperties"):
            visit(schema.get(key), (*path, "*"), within)
        for index, item in enumerate(schema.get("prefixItems", ())):
            visit(item, (*path, str(index)), within)

    visit(schema, path, ())
    return slots


def resolved(part, root):
    if "$ref" not in part:
        return part
    for step in part["$ref"].split("/")[1:]:
        root = root[step]
    return root


def of_openapi(document):
    slots = {}
    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            slots[here := (f"{method.upper()} {route}",)] = {}
            inputs = [((each["in"], each["name"]), each, each["schema"]) for each in operation["parameters"]]
            body = operation.get("requestBody", {})
            inputs += [((media,), body, each["schema"]) for media, each in body.get("content", {}).items()]
            for name, declared, schema in inputs:
                slots |= of_schema(schema, document, path := (*here, " ".join(name)))
                slots[path]["required"] = declared.get("required", False)
            for status, response in operation["responses"].items():
                slots[(*here, status)] = {}
                for media, each in resolved(response, document).get("content", {}).items():
                    slots |= of_schema(each.get("schema", {}), document, (*here, status, media), out=True)
    return slots


def of_tree(tree, path=()):
    """A slot's own facts, with the slots beneath it under `has`."""
    slots = {}
    for name, slot in tree.items():
        slots[(*path, name)] = {key: value for key, value in slot.items() if key != "has"}
        slots |= of_tree(slot.get("has", {}), (*path, name))
    return slots


def breaks(old, new):
    """What would fail for a program that was written against `old`."""
    found = []
    for path in {**old, **new}:
        if len(path) > 1 and not (path[:-1] in old and path[:-1] in new):
            continue
        found += [f"{' > '.join(path)}: {why}" for why in _changes(old.get(path), new.get(path))]
    return found


def _changes(old, new):
    if new is None:
        yield "is gone"
    elif old is None:
        if new.get("required") and not new.get("out"):
            yield "is new, and required"
    else:
        if "words" in new and (gone := [each for each in old.get("words", ()) if each not in new["words"]]):
            yield f"has lost {gone}"
        yield from (_of_an_output if old.get("out") else _of_an_input)(old, new)


def _of_an_output(old, new):
    if old.get("required") and not new.get("required"):
        yield "may now be absent"
    if more := _beyond(new.get("types"), old.get("types")):
        yield f"may now be {more}"


def _of_an_input(old, new):
    if new.get("required") and not old.get("required"):
        yield "is now required"
    if fewer := _beyond(old.get("types"), new.get("types")):
        yield f"may no longer be {fewer}"
    if "words" in new and "words" not in old:
        yield f"must now be one of {new['words']}"
    for key, tighter in _TIGHTER.items():
        if key in new and (key not in old or tighter(new[key], old[key])):
            yield f"has a tighter {key}"
    for key in _KEPT:
        if key in old and new.get(key) != old[key]:
            yield f"has another {key}"


def _beyond(types, allowed):
    """No types means any."""
    if not allowed:
        return []
    return sorted(set(types or ["anything"]) - {*allowed, *(["integer"] if "number" in allowed else [])})
