"""The stub in _paddle_docs.py that carries a sunk API's signature and docstring."""

import ast
import copy
import re
import textwrap

from opkit.upstream.sink.aliases import Aliases
from opkit.upstream.sink.analysis import Sinkable
from opkit.upstream.sunk import DOCS_DECORATOR

_LATER_SECTION = re.compile(r"^(?:Returns?|Raises|Examples?|Shape)\s*:", re.MULTILINE)


def signature(api: Sinkable) -> ast.FunctionDef:
    """Return the stub with no docstring. It gains `out` if the generated binding takes that."""
    stub = copy.deepcopy(api.function)
    stub.decorator_list, stub.body = [ast.Name(DOCS_DECORATOR)], [ast.Pass()]
    if api.takes_out and all(each.arg != "out" for each in stub.args.args + stub.args.kwonlyargs):
        stub.args.kwonlyargs.append(
            ast.arg("out", ast.parse(f"{_out_type(api)} | None", mode="eval").body)
        )
        stub.args.kw_defaults.append(ast.Constant(None))
    return stub


def stub_text(api: Sinkable, aliases: Aliases) -> str:
    """Return the stub, whose docstring is the function's with the aliases and `out` added."""
    text = ast.get_docstring(api.function) or ""
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    text = re.sub(r"(code-block:: )python(?=\n(?:\s*:\w+:.*\n)*\s*>>>)", r"\1pycon", text)
    for name, others in aliases.items():
        text = _with_aliases(text, name, others)
    if api.takes_out and not re.search(r"^ +out ?\(", _argument_sections(text), re.MULTILINE):
        text = _with_out(
            text, f"out ({_out_type(api)}|None, optional): The output tensor. Default: None."
        )
    head = ast.unparse(signature(api)).removesuffix("pass")
    return f"{head}{_literal(text.strip())}\n    ..."


def _out_type(api: Sinkable) -> str:
    count = len(api.op.outputs)
    return "Tensor" if count == 1 else f"tuple[{', '.join(['Tensor'] * count)}]"


def _argument_sections(text: str) -> str:
    sections = r"^(?:Keyword )?(?:Args|Arguments|Parameters):\n(?:(?: .*)?\n?)*"
    return "".join(re.findall(sections, text, re.MULTILINE | re.IGNORECASE))


def _with_aliases(text: str, name: str, others: list[str]) -> str:
    """Name a parameter's aliases at the end of its entry, or in a paragraph if it has none."""
    entry = rf"^( +){name} *(?:\(|:).*(?:\n\1 +\S.*)*"
    found = re.search(entry, _argument_sections(text), re.MULTILINE)
    missing = [each for each in others if not found or f"``{each}``" not in found[0]]
    listed = ", ".join(f"``{each}``" for each in missing)
    if not missing:
        return text
    if found is None:
        return _ahead_of_results(text, f"Alias of ``{name}``: {listed}.")
    stop = "" if found[0].endswith((".", ":")) else "."
    return text.replace(found[0], f"{found[0]}{stop} Alias: {listed}.", 1)


def _with_out(text: str, line: str) -> str:
    """Put the entry of `out` first under Keyword Args, and add that section if it is missing."""
    if found := re.search(r"^Keyword Arg\w+:\n( *)", text, re.MULTILINE | re.IGNORECASE):
        return f"{text[: found.end()]}{line}\n{found[1]}{text[found.end() :]}"
    return _ahead_of_results(text, f"Keyword Args:\n    {line}")


def _ahead_of_results(text: str, paragraph: str) -> str:
    """Insert a paragraph after the arguments, and ahead of Returns, Examples and their like."""
    arguments = _argument_sections(text)
    start = max(text.find(arguments), 0)
    found = _LATER_SECTION.search(text, start)
    at = found.start() if found else len(text)
    return f"{text[:at].rstrip()}\n\n{paragraph}\n\n{text[at:]}"


def _literal(text: str) -> str:
    """Return a docstring's source. It is raw, as upstream's are, if it can be written so."""
    body = f"\n{textwrap.indent(text, '    ')}\n    "
    if '"""' not in text and text.replace("\n", "").isprintable():
        return f'r"""{body}"""'
    escaped = "".join(c if c == "\n" else repr(c)[1:-1] for c in body)
    return '"""' + escaped.replace('"', '\\"') + '"""'
