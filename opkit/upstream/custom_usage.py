"""What a custom op's code shows of its inputs, where its registration says nothing.

These are guesses from the text. They go into op.yaml, where the user can see and change them.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from opkit.source.reach import Block, reached_blocks
from opkit.spec.dtypes import DTYPES
from opkit.upstream.kernel_files import CPP_DTYPES

_DISPATCHED = {
    "FLOATING": ("float32", "float64"),
    "HALF": ("float16",),
    "INTEGRAL": ("int32", "int64"),
    "COMPLEX": ("complex64", "complex128"),
}
"""By a word in the name of a PD_DISPATCH macro."""
_ASKS_FOR_CPU = re.compile(r"\bif\s*\([^{;!]*(?:is_cpu\s*\(|CPUPlace|\bk?CPU\b)")
_ASKS_FOR_GPU = re.compile(r"\bif\s*\([^{;]*(?:is_gpu\s*\(|GPUPlace|\bk?GPU\b)")


class Usage:
    def __init__(self, texts: Mapping[str, str], op: str) -> None:
        self._texts = texts
        self._op = op

    @cached_property
    def _blocks(self) -> list[Block]:
        return reached_blocks(self._texts, [self._op])

    @cached_property
    def _host_code(self) -> str:
        """The functions that take tensors. Those that the op calls mostly keep the same names."""
        return "\n".join(each.code for each in self._blocks if "Tensor" in each.uses)

    @property
    def has_cpu_code(self) -> bool:
        """Whether the op's .cc files compute something, and do not only call a .cu file."""
        texts = {name: text for name, text in self._texts.items() if not name.endswith(".cu")}
        code = "\n".join(block.code for block in reached_blocks(texts, [self._op]))
        if len(texts) == len(self._texts):
            return False  # Its headers need CUDA.
        computes = "PD_DISPATCH" in code or ("data<" in code and re.search(r"\bfor\b", code))
        return bool(_ASKS_FOR_CPU.search(code) or (_ASKS_FOR_GPU.search(code) and computes))

    def dtypes(self, inputs: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """Return the dtypes to check, and the dtype of each input that always has the same."""
        fixed = {}
        for name in inputs:
            types = re.findall(rf"{_tensor(name)}data<\s*(?:const )?([\w:]+)\s*>", self._host_code)
            dtypes = {CPP_DTYPES.get(each.rpartition("::")[2]) for each in types}
            if len(dtypes) == 1 and (dtype := dtypes.pop()):
                fixed[name] = dtype
        dispatched = self._dispatched()
        if dispatched and len(fixed) < len(inputs):
            return dispatched, fixed
        floating = [dtype for dtype in fixed.values() if DTYPES[dtype].is_floating]
        if floating:
            return floating[:1], {name: each for name, each in fixed.items() if each != floating[0]}
        has_unknown_data = any(
            re.search(rf"{_tensor(name)}data\b", self._host_code) for name in {*inputs} - {*fixed}
        )
        return ["float32"] if has_unknown_data or not fixed else [*fixed.values()][:1], fixed

    def _dispatched(self) -> list[str]:
        code = "\n".join(block.code for block in self._blocks)
        words = " ".join(re.findall(r"PD_DISPATCH_\w+", code)[:1])
        found = [dtype for word, dtypes in _DISPATCHED.items() if word in words for dtype in dtypes]
        named = re.findall(r"(?:case|==)\s*[\w:]*DataType::(B?FLOAT\d\d)\b", code)
        found += sorted({each.lower() for each in named}, key=lambda name: name != "float32")
        return list(dict.fromkeys(found))

    def inputs_on_host(self, inputs: Sequence[str]) -> list[str]:
        """Return the inputs that the op copies to a device, or whose elements the host reads."""
        found = []
        for name in inputs:
            tensor = _tensor(name)
            data = rf"{tensor}data<[^>]*>\s*\(\s*\)"
            copied = rf"{tensor}copy_to\s*\((?!\s*[\w:]*CPUPlace)"
            pointers = re.findall(rf"(\w+)\s*=[^;=]*{data}[\s)]*;", self._host_code)
            read = [rf"{data}\s*\[", rf"[=(]\s*\*\s*{data}"]
            read += [rf"(?<!&)\b{pointer}\s*\[" for pointer in pointers]
            if re.search("|".join([copied, *read]), self._host_code):
                found.append(name)
        return found


def _tensor(name: str) -> str:
    """Return a pattern for a parameter up to the name of its method, be it optional or not."""
    return rf"(?<![\w.]){name}\s*(?:\.get\(\)\s*)?(?:\.|->)\s*(?:template\s+)?"
