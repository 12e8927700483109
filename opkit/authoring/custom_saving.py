"""What a save makes of a custom op's C++."""

from collections.abc import Mapping

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.emit.rewrite_custom import update_custom
from opkit.emit.sources import skeletons
from opkit.spec.folder import custom_file
from opkit.spec.op_spec import OpSpec


def custom_sources(
    texts: Mapping[str, str], old: OpSpec | None, new: OpSpec, *, gpu: bool
) -> dict[str, str]:
    """Return the files that the op is to have. `gpu` says whether one of them is to be a .cu."""
    unedited = skeletons(old) if old else {}
    if all(unedited.get(name) == text for name, text in texts.items()):
        name = custom_file(new.name, "GPU" if gpu else "CPU")
        return {name: skeletons(new)[name]}
    if gpu != any(name.endswith(".cu") for name in texts):
        raise OpkitError(
            Message(
                "{op} has code of yours, and a custom op chooses its device in that code. Add or "
                "remove the .cu file in kernels/ yourself, and call it where x.is_gpu().",
                op=new.name,
            )
        )
    return update_custom(texts, old, new) if old else dict(texts)
