"""Compiles the probe's own files so that values reach `_bisect_env_said` before they are lost or turned into text.

Three things are wrapped in a call that gives its argument back: a bare expression at the top level, what is formatted
inside a call that prints, and what is written to `sys.stdout` or `sys.stderr`. The wrapper is looked up on `print`
and does nothing where it is missing, since a function may be pickled and run by a worker. A function with a decorator
is left as it is: a compiler may have to read it.
"""

import ast
import importlib.machinery
import os

WRAPPER = "getattr(print, '_bisect_env_%s', lambda value, *_: value)(0, %r)"
PRINTING = ("print", "debug", "info", "warning", "error", "critical", "log", "write")


def install(work):
    # type: (str) -> None
    """Has the modules that the script imports from its own folder rewritten too, as the script is."""
    loader = importlib.machinery.SourceFileLoader
    real = loader.source_to_code

    def source_to_code(self, data, path, *arguments, **named):
        is_own = isinstance(data, bytes) and isinstance(path, str) and path.startswith(work + os.sep)
        return compiled(data, path, False) if is_own else real(self, data, path, *arguments, **named)

    loader.source_to_code = source_to_code


def compiled(source, path, is_a_script):
    # type: (bytes, str, bool) -> object
    try:
        tree = Printing().visit(compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True))
        if is_a_script:
            show_bare_expressions(tree.body)
        return compile(tree, path, "exec", dont_inherit=True)
    except (RecursionError, SyntaxError):  # the second is raised again below, with no frame of the transformer's
        pass
    return compile(source, path, "exec", dont_inherit=True)


def wrapped(node, hook, detail=None):
    # type: (ast.expr, str, object) -> ast.expr
    if isinstance(node, ast.Starred):
        return node
    call = ast.parse(WRAPPER % (hook, detail), mode="eval").body
    for part in ast.walk(call):
        ast.copy_location(part, node)
    call.args[0] = node
    return call


def name_of(node):
    # type: (ast.expr) -> str
    return getattr(node, "id", None) or getattr(node, "attr", "")


def is_text(node):
    # type: (ast.expr) -> bool
    return type(node).__name__ == "Str" or (type(node).__name__ == "Constant" and isinstance(node.value, str))


def show_bare_expressions(statements):
    # type: (list) -> None
    """Not those that are there for their effect: `file.write`, torch's `normal_`, or `verbose and show()`."""
    for each in statements:
        if isinstance(each, ast.If) and name_of(getattr(each.test, "left", None)) == "__name__":
            show_bare_expressions(each.body)
        elif isinstance(each, ast.Expr) and not (is_text(each.value) or isinstance(each.value, ast.BoolOp)):
            called = name_of(each.value.func) if isinstance(each.value, ast.Call) else ""
            if called not in PRINTING and not called.endswith("_"):
                each.value = wrapped(each.value, "shown", each.lineno)


class Printing(ast.NodeTransformer):
    def __init__(self):
        # type: () -> None
        self.is_printing = False

    def visit_FunctionDef(self, node):
        # type: (ast.FunctionDef) -> ast.AST
        return node if node.decorator_list else self.generic_visit(node)

    def visit_Call(self, node):
        # type: (ast.Call) -> ast.AST
        called, owner, was_printing = name_of(node.func), getattr(node.func, "value", None), self.is_printing
        self.is_printing |= called in PRINTING
        self.generic_visit(node)
        self.is_printing = was_printing
        if called == "write" and name_of(owner) in ("stdout", "stderr") and len(node.args) == 1:
            node.args = [wrapped(node.args[0], "wrote", name_of(owner))]
        elif was_printing and ((called == "format" and is_text(owner)) or (called in ("str", "repr") and not owner)):
            node.args = [wrapped(each, "seen") for each in node.args]
        return node

    def visit_FormattedValue(self, node):
        # type: (ast.AST) -> ast.AST
        self.generic_visit(node)
        if self.is_printing and node.format_spec is None:
            node.value = wrapped(node.value, "seen")
        return node

    def visit_BinOp(self, node):
        # type: (ast.BinOp) -> ast.AST
        self.generic_visit(node)
        if self.is_printing and isinstance(node.op, ast.Mod) and is_text(node.left):
            several = isinstance(node.right, ast.Tuple)
            each = [wrapped(part, "seen") for part in (node.right.elts if several else [node.right])]
            if several:
                node.right.elts = each
            else:
                node.right = each[0]
        return node
