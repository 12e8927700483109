"""Which of torch's spellings an installed API accepts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from opkit.base.columns import table_lines
from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines, translate
from opkit.build.paddle_install import find_paddle_install
from opkit.infer.torch_names import (
    TorchFunction,
    has_torch,
    pair_parameters,
    torch_function,
)
from opkit.report import html
from opkit.report.base import View
from opkit.report.progress import progress_of
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.server_configs import server_for_paddle
from opkit.upstream.sink import attempts
from opkit.upstream.sink.attempts import Acceptance, Spelling, SpellingAttempt
from opkit.upstream.sink.finder import candidates

_LABELS: dict[Acceptance, Message] = {
    "accepted": Message("accepted"),
    "refused": Message("refused"),
    "untried": Message("untried"),
}


@dataclass(frozen=True, repr=False)
class Spellings(View):
    """How an API took each of torch's spellings. It prints, and draws itself in a notebook."""

    api: str
    torch_api: str
    rows: tuple[Spelling, ...]

    @property
    def accepted(self) -> tuple[str, ...]:
        """The spellings that work, such as `dim=`, `out=` and `Tensor.argmax`."""
        return tuple(row.text for row in self.rows if row.status == "accepted")

    @property
    def _outcome(self) -> Message:
        values = {
            "api": self.api,
            "accepted": len(self.accepted),
            "total": len(self.rows),
            "torch_api": self.torch_api,
        }
        if untried := sum(row.status == "untried" for row in self.rows):
            return Message(
                "{api} accepts {accepted} of {total} spellings of {torch_api}, and {untried} could "
                "not be tried.",
                untried=untried,
                **values,
            )
        return Message("{api} accepts {accepted} of {total} spellings of {torch_api}.", **values)

    def _text(self) -> str:
        rows = [
            [translate(_LABELS[row.status]), row.text, translate(row.detail)] for row in self.rows
        ]
        return translate(lines(self._outcome, *(f"  {line}" for line in table_lines(rows, gap=2))))

    def _html(self) -> str:
        return html.render_template(
            "spellings", outcome=self._outcome, rows=self.rows, labels=_LABELS
        )


def spellings(api: str) -> Spellings:
    """Call an installed Paddle API by each of torch's keywords, with `out=` and as a method."""
    names = candidates(api)
    if not has_torch():
        raise OpkitError(
            Message("The spellings are read from torch, which is missing: pip install torch")
        )
    worker = Worker(server_for_paddle(find_paddle_install()), dict[str, str], timeout=60)
    with closing(worker), progress_of(api) as progress:
        progress(Message("trying spellings"))
        found = worker.call(attempts.look_up, names)
        if found is None:
            raise OpkitError(
                Message(
                    "The installed Paddle has no function {api}. Give a dotted name, such as "
                    "paddle.nn.functional.gelu.",
                    api=api,
                )
            )
        dotted, ours = found
        function = torch_function(dotted)
        if function is None:
            raise OpkitError(
                Message("torch has no namesake of {api}. Name an API that both have.", api=dotted)
            )
        theirs = function.closest_overload(ours)
        pairs = pair_parameters(ours, theirs)
        rows = list(_each_alone(worker, dotted, function, theirs, pairs))
        return Spellings(dotted, function.name, _with_second_chance(worker, dotted, pairs, rows))


def _each_alone(
    worker: Worker[dict[str, str]],
    api: str,
    function: TorchFunction,
    theirs: Sequence[str],
    pairs: Mapping[str, str],
) -> Iterator[Spelling]:
    """Try each spelling in a call of its own."""

    def attempt(how: Callable[..., SpellingAttempt], text: str, *args: str | None) -> Spelling:
        try:
            status, detail = worker.call(how, api, *args)
        except WorkerDiedError as error:
            status = "untried"
            detail = Message("Paddle did not survive the trial: {error}", error=error)
        return Spelling(text, status, detail)

    if not theirs:
        yield Spelling("keywords", "untried", Message("torch does not declare them"))
    stands_for = {other: name for name, other in pairs.items()}
    for keyword in theirs:
        if keyword != "*":
            yield attempt(attempts.by_keyword, f"{keyword}=", keyword, stands_for.get(keyword))
    if function.has_out:
        yield attempt(attempts.with_out, "out=")
    if function.is_method:
        name = api.rpartition(".")[2]
        yield attempt(attempts.as_method, f"Tensor.{name}", name)


def _with_second_chance(
    worker: Worker[dict[str, str]], api: str, pairs: Mapping[str, str], rows: Sequence[Spelling]
) -> tuple[Spelling, ...]:
    """Judge the refused keywords again, by a call that has all of torch's keywords at once."""
    try:
        together = {row.text: row for row in worker.call(attempts.all_keywords, api, pairs)}
    except WorkerDiedError:
        return tuple(rows)
    return tuple(together.get(row.text, row) if row.status == "refused" else row for row in rows)
