"""The stub in _paddle_docs.py that carries a sunk API's signature and docstring."""

import ast
import copy
import re
import textwrap

from opkit.upstream.sink.aliases import Aliases
from opkit.upstream.sink.analysis import Sinkable
from opkit.upstream.sunk import DOCS_DECORATOR

_SECTION = r"^(?:Returns?|Raises|Examples?|Shape)\s*:"


def signature(api: Sinkable) -> ast.FunctionDef:
    stub = copy.deepcopy(api.function)
    stub.decorator_list, stub.body = [ast.Name(DOCS_DECORATOR)], [ast.Pass()]
    if api.takes_out and all(each.arg != "out" for each in stub.args.args + stub.args.kwonlyargs):
        stub.args.kwonlyargs.append(
            ast.arg("out", ast.parse(f"{_out(api)} | None", mode="eval").body)
        )
        stub.args.kw_defaults.append(ast.Constant(None))
    return stub


def stub_text(api: Sinkable, aliases: Aliases) -> str:
    text = ast.get_docstring(api.function) or ""
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    text = re.sub(r"(code-block:: )python(?=\n(?:\s*:\w+:.*\n)*\s*>>>)", r"\1pycon", text)
    for name, others in aliases.items():
        text = _with_aliases(text, name, others)
    if api.takes_out and not re.search(r"^ +out ?\(", _arguments(text), re.MULTILINE):
        text = _with_out(
            text, f"out ({_out(api)}|None, optional): The output tensor. Default: None."
        )
    head = ast.unparse(signature(api)).removesuffix("pass")
    return f"{head}{_literal(text.strip())}\n    ..."


def _out(api: Sinkable) -> str:
    count = len(api.op.outputs)
    return "Tensor" if count == 1 else f"tuple[{', '.join(['Tensor'] * count)}]"


def _arguments(text: str) -> str:
    sections = r"^(?:Keyword )?(?:Args|Arguments|Parameters):\n(?:(?: .*)?\n?)*"
    return "".join(re.findall(sections, text, re.MULTILINE | re.IGNORECASE))


def _with_aliases(text: str, name: str, others: list[str]) -> str:
    entry = rf"^( +){name} *(?:\(|:).*(?:\n\1 +\S.*)*"
    found = re.search(entry, _arguments(text), re.MULTILINE)
    missing = [each for each in others if not found or f"``{each}``" not in found[0]]
    listed = ", ".join(f"``{each}``" for each in missing)
    if not missing:
        return text
    if found is None:
        return _ahead_of_results(text, f"Alias of ``{name}``: {listed}.")
    stop = "" if found[0].endswith((".", ":")) else "."
    return text.replace(found[0], f"{found[0]}{stop} Alias: {listed}.", 1)


def _with_out(text: str, line: str) -> str:
    if found := re.search(r"^Keyword Arg\w+:\n( *)", text, re.MULTILINE | re.IGNORECASE):
        return f"{text[: found.end()]}{line}\n{found[1]}{text[found.end() :]}"
    return _ahead_of_results(text, f"Keyword Args:\n    {line}")


def _ahead_of_results(text: str, paragraph: str) -> str:
    arguments = _arguments(text)
    start = max(text.find(arguments), 0)
    found = re.compile(_SECTION, re.MULTILINE).search(text, start)
    at = found.start() if found else len(text)
    return f"{text[:at].rstrip()}\n\n{paragraph}\n\n{text[at:]}"


def _literal(text: str) -> str:
    """Raw, as upstream's are, unless the text cannot be written so."""
    body = f"\n{textwrap.indent(text, '    ')}\n    "
    if '"""' not in text and text.replace("\n", "").isprintable():
        return f'r"""{body}"""'
    escaped = "".join(c if c == "\n" else repr(c)[1:-1] for c in body)
    return '"""' + escaped.replace('"', '\\"') + '"""'
