"""The key `api` of op.yaml: how the op is called from Python, and what its pages say."""

import keyword
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from opkit.base.messages import Message
from opkit.spec.entry import ForwardEntry, Name
from opkit.spec.grammar import did_you_mean
from opkit.spec.model import Model, tidied_by
from opkit.spec.problems import Invalid


def _as_list(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


@dataclass(frozen=True, kw_only=True)
class PythonApi(Model):
    summary: str = ""
    summary_cn: str = ""
    module: (
        Literal["math", "creation", "linalg", "logic", "manipulation", "random", "search", "stat"]
        | None
    ) = None
    """The module of paddle.tensor that the function goes into."""
    aliases: dict[str, Annotated[tuple[Name, ...], tidied_by(_as_list)]] = field(
        default_factory=dict
    )
    """PyTorch's names, by argument."""
    out: bool = False

    def check_against(self, forward: ForwardEntry) -> None:
        """Raise `Invalid`, with a key of `api`, for a name that does not fit the entry."""
        names = [arg.name for arg in forward.args if arg.type.kind != "place"]
        taken = {*names, "name"}
        if self.out:
            taken.add("out")
        for name, aliases in self.aliases.items():
            if name not in names:
                raise Invalid(
                    "aliases",
                    name,
                    message=Message("is no argument"),
                    suggestion=did_you_mean(name, names),
                )
            for alias in aliases:
                if alias in taken or keyword.iskeyword(alias):
                    message = Message(
                        "the name {alias} is taken. Choose another alias", alias=alias
                    )
                    raise Invalid("aliases", name, message=message)
                taken.add(alias)
        if self.out and forward.arg("out"):
            message = Message("an argument is called out already. Rename that")
            raise Invalid("out", message=message)
        if self.out and any(
            o.is_list or o.name in forward.optional for o in forward.visible_outputs
        ):
            message = Message("needs outputs that are plain tensors. Turn it off")
            raise Invalid("out", message=message)
