"""Inline PTX as C++. A lone instruction that the emulator knows becomes a call:

    asm("bfe.u32 %0, %1, %2, 8;" : "=r"(digit) : "r"(key), "r"(shift))
    (digit) = ::opkit::emulator::ptx::bfe_u32((key), (shift), 8)

native/emulator/include/opkit/cuda/ptx.h has the functions.
"""

import re
from collections.abc import Iterator

from opkit.source.brackets import closing_bracket, without_nested
from opkit.source.cpp import code_of, without_comments

_NAMESPACE = "::opkit::emulator::ptx"
_OPCODE = re.compile(
    r"bfe\.u(?:32|64)|bfi\.b(?:32|64)|(?:tanh|ex2)\.approx\.f32|shfl\.sync\.(?:up|down|bfly|idx)\.b32"
    r"|vsh[lr]\.u32\.u32\.u32\.clamp\.add|vadd\.u32\.u32\.u32\.add"
)
_READ_OF_REGISTER = re.compile(r"mov\.[bsu]32 %0, ?%%?(laneid|warpid|lanemask_(?:eq|[lg][et]));")
_INSTRUCTION = re.compile(r"(\S+) %0,([^;{}]*);")
_NUMBER = re.compile(r"-?(?:0x[\da-fA-F]+|\d+)")


def translate_ptx(arguments: str) -> str | None:
    """Return C++ for what stands in the brackets of an `asm`, or None if it is not known."""
    outline = without_nested(code_of(arguments), "()")
    end_of_template = outline.find(":") if ":" in outline else len(outline)
    literals = re.findall(r'"([^"]*)"', without_comments(arguments[:end_of_template]))
    template = " ".join(re.sub(r"\\[nt]", " ", "".join(literals)).split())
    if template in ("trap", "trap;"):
        return "__trap()"

    operands = list(_operands(arguments[end_of_template:]))
    if not operands:
        return None
    if register := _READ_OF_REGISTER.fullmatch(template):
        return f"{operands[0]} = {_NAMESPACE}::{register[1]}()"
    instruction = _INSTRUCTION.fullmatch(template)
    if not instruction or not _OPCODE.fullmatch(instruction[1]):
        return None
    by_name = {f"%{number}": operand for number, operand in enumerate(operands)}
    sources = [each.strip() for each in instruction[2].split(",")]
    if not all(each in by_name or _NUMBER.fullmatch(each) for each in sources):
        return None
    values = ", ".join(by_name.get(each, each) for each in sources)
    return f"{operands[0]} = {_NAMESPACE}::{instruction[1].replace('.', '_')}({values})"


def _operands(text: str) -> Iterator[str]:
    """Yield the expression, with its brackets, that follows each constraint such as "=r"."""
    code = code_of(text)
    for constraint in re.finditer(r'"[^"]*"\s*\(', code):
        if end := closing_bracket(code, constraint.end() - 1):
            yield " ".join(code[constraint.end() - 1 : end + 1].replace("\\", " ").split())
