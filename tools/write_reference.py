"""Rewrite docs/reference.md from the public names' signatures and docstrings."""

import ast
import enum
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pathep
import pathep.arm
import pathep.plot

PAGE = Path(__file__).parents[1] / "docs/reference.md"


def prose(thing: object) -> str:
    """The docstring as Markdown: `Args:` and the like become lists."""
    text, *sections = re.split(r"\n\n(Args|Raises|Returns):\n", inspect.getdoc(thing) or "")
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        body = re.sub(r"^(\*{0,2}\w+): ", r"- `\1`: ", textwrap.dedent(body), flags=re.M)
        heading = "" if title == "Args" else f"{title}:\n\n"
        text += "\n\n" + heading + body.replace("\n    ", "\n  ")
    return text


def call(name: str, function: object) -> str:
    signature = inspect.signature(function)
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return f"`{name}{text.replace('Ellipsis', '...')}`"


def documented_fields(kind: type) -> Iterator[tuple[str, str]]:
    """Each public field, with the string that follows it in the source."""
    if kind.__base__.__name__.startswith("_"):
        yield from documented_fields(kind.__base__)
    body = ast.parse(inspect.getsource(kind)).body[0].body
    for node, following in zip(body, [*body[1:], None], strict=True):
        target = getattr(node, "target", None) or getattr(node, "targets", [None])[0]
        text = getattr(getattr(following, "value", None), "value", None)
        text = text if isinstance(following, ast.Expr) else ""
        if isinstance(target, ast.Name) and not target.id.startswith("_"):
            yield target.id, " ".join(text.split())


def describe_class(name: str, kind: type) -> Iterator[str]:
    is_result = hasattr(kind, "__dataclass_fields__") or issubclass(kind, tuple | enum.Enum)
    if "__init__" in vars(kind) and not is_result and not inspect.isabstract(kind):
        yield call(name, kind.__init__)
    yield prose(kind)
    entries = [(f"`{field}`", text) for field, text in documented_fields(kind) if text or is_result]
    members = {key: value for key, value in vars(kind).items() if not key.startswith("_")}
    entries += [(f"`{key}`", prose(x)) for key, x in members.items() if isinstance(x, property)]
    if entries:
        yield "Attributes:"
        yield "\n".join(f"- {field}{': ' if text else ''}{text}" for field, text in entries)
    for key, member in members.items():
        if inspect.isfunction(member) or isinstance(member, classmethod):
            yield f"#### {name}.{key}"
            yield call(key, getattr(kind, key))
            yield prose(getattr(kind, key))


def page() -> str:
    parts = ["# Reference", "Written from the docstrings by `python tools/write_reference.py`."]
    for module in (pathep, pathep.tasks, pathep.arm, pathep.plot):
        parts.append(f"## {module.__name__}")
        for name in module.__all__:
            thing = getattr(module, name)
            if module is not pathep and getattr(pathep, name, None) is thing:
                continue
            if inspect.isclass(thing):
                parts += [f"### {name}", *describe_class(name, thing)]
            elif inspect.isfunction(thing):
                parts += [f"### {name}", call(name, thing), prose(thing)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
