"""Which of torch's spellings an installed API accepts."""

from contextlib import closing, suppress
from dataclasses import dataclass

from opkit.base.errors import OpkitError
from opkit.build.paddle_install import find_paddle_install
from opkit.report import html
from opkit.report.progress import progress_of
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.runner import server_with_paddle
from opkit.upstream.sink import trials
from opkit.upstream.sink.source import candidates
from opkit.upstream.sink.torch_names import has_torch, pair, torch_function
from opkit.upstream.sink.trials import Spelling


@dataclass(frozen=True, repr=False)
class Spellings:
    """Prints as text, and draws itself in a notebook."""

    api: str
    torch_api: str
    rows: tuple[Spelling, ...]

    @property
    def accepted(self) -> tuple[str, ...]:
        """Such as `dim=`, `out=` and `Tensor.argmax`."""
        return tuple(row.text for row in self.rows if row.status == "accepted")

    @property
    def _outcome(self) -> str:
        untried = sum(row.status == "untried" for row in self.rows)
        return (
            f"{self.api} accepts {len(self.accepted)} of {len(self.rows)} spellings of "
            f"{self.torch_api}{f', and {untried} could not be tried' * bool(untried)}."
        )

    def __repr__(self) -> str:
        width = max((len(row.text) for row in self.rows), default=0)
        rows = [f"  {r.status:<8}  {r.text:<{width}}  {r.detail}".rstrip() for r in self.rows]
        return "\n".join([self._outcome, *rows])

    def _repr_html_(self) -> str:
        return html.render_template("spellings", outcome=self._outcome, rows=self.rows)


def spellings(api: str) -> Spellings:
    """Call an installed Paddle API by each of torch's keywords, with `out=` and as a method."""
    names = candidates(api)
    if not has_torch():
        raise OpkitError("The spellings are read from torch, which is missing: pip install torch")
    worker = Worker(server_with_paddle(find_paddle_install()), dict[str, str], timeout=60)
    with closing(worker), progress_of(api) as progress:
        progress("trying spellings")
        if (found := worker.call(trials.look_up, names)) is None:
            raise OpkitError(
                f"The installed Paddle has no function {api}. Give a dotted name, such as "
                "paddle.nn.functional.gelu."
            )
        api, ours = found
        if (function := torch_function(api)) is None:
            raise OpkitError(f"torch has no namesake of {api}. Name an API that both have.")
        theirs = function.closest(ours)
        stands_for = {f"{other}=": name for name, other in pair(ours, theirs).items()}
        texts = [f"{name}=" for name in theirs if name != "*"] + ["out="] * function.has_out
        texts += [f"Tensor.{api.rpartition('.')[2]}"] * function.is_method
        rows = [] if theirs else [Spelling("keywords", "untried", "torch does not declare them")]
        for text in texts:
            try:
                rows.append(worker.call(trials.attempt, api, text, stands_for.get(text)))
            except WorkerDiedError as error:
                rows.append(Spelling(text, "untried", f"Paddle did not survive the trial: {error}"))
        together: list[Spelling] = []
        with suppress(WorkerDiedError):  # Each keyword's own verdict then stands.
            together = worker.call(trials.attempt_together, api, pair(ours, theirs))
    revised = {row.text: row for row in together}
    rows = [revised.get(row.text, row) if row.status == "refused" else row for row in rows]
    return Spellings(api, function.name, tuple(rows))
