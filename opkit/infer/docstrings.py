"""Running the examples in a docstring, to see how its function is called. It needs a worker."""

import ast
import contextlib
import doctest
import re
from collections.abc import Callable, Collection
from typing import Any

from opkit.base.files import in_scratch_folder
from opkit.infer.signatures import plain

Call = tuple[list[Any], dict[str, Any]]
"""Positional arguments and keyword ones."""


def recording(function: Callable[..., Any], calls: list[Call]) -> Callable[..., Any]:
    """Return the function, made to add each of its calls to a list. A method's tensor is first."""
    owner = getattr(function, "__self__", None)
    leading = [owner] if hasattr(owner, "detach") else []

    def record(*positional: Any, **keywords: Any) -> Any:
        call = plain([*leading, *positional]), {k: plain(v) for k, v in keywords.items()}
        calls.append(call)
        return function(*positional, **keywords)

    return record


def run_examples(docstring: str, names: Collection[str], namespace: dict[str, Any]) -> list[Call]:
    """Run a docstring's examples, and return their calls of anything with one of these names."""
    calls: list[Call] = []
    namespace = namespace | {"_recording": lambda function: recording(function, calls)}
    # doctest refuses the directives that Paddle has added to it, and output that is out of line.
    code = re.findall(r"^ *((?:>>>|\.\.\.) .*)", docstring.replace("doctest:", ""), re.MULTILINE)
    examples = doctest.DocTestParser().get_examples("\n".join(code))
    with in_scratch_folder():
        for example in examples:
            # A line may need a GPU, or be there to show an error. Those after it may still work.
            with contextlib.suppress(Exception):
                tree = ast.parse(example.source)
                _wrap_calls(tree, names)
                exec(compile(ast.fix_missing_locations(tree), "<example>", "exec"), namespace)
    return calls


def _wrap_calls(tree: ast.AST, names: Collection[str]) -> None:
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in names:
            node.func = ast.Call(ast.Name("_recording", ast.Load()), [node.func], [])
