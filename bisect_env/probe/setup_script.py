"""Reads the arguments of a setup.py's `setup()` without running it."""

import ast
from typing import Any


def arguments(tree: ast.Module) -> dict[str, Any]:
    """Reads the keywords of `setup()`. A value is None where only running the script would tell."""
    names: dict[str, Any] = {}
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) | ast.AnnAssign(ast.Name(id=name), value=value):
                names[name] = _value(value, names)
            case ast.AugAssign(target=ast.Name(id=name), op=op, value=value):
                names[name] = _value(ast.BinOp(ast.Name(name), op, value), names)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup":
            return _keywords(node, names)
    return {}


def _keywords(call: ast.Call, names: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for each in call.keywords:
        value = _value(each.value, names)
        if each.arg:
            found[each.arg] = value
        elif isinstance(value, dict):
            found |= value
        else:  # an unknown **options may hold the dependencies
            found["install_requires"] = None
    return found


def _value(node: ast.expr | None, names: dict[str, Any]) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return names.get(name)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            values = [_value(item, names) for item in items]
            return None if None in values else values
        case ast.Dict(keys=keys, values=items):
            pairs = ((_value(key, names), _value(item, names)) for key, item in zip(keys, items, strict=True))
            return {key: item for key, item in pairs if isinstance(key, str)}
        case ast.Call(func=ast.Name(id="dict"), args=[]):
            return _keywords(node, names)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            one, other = _value(left, names), _value(right, names)
            return one + other if {type(one), type(other)} in ({list}, {str}) else None
    return None
