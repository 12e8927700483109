"""An op's times across sizes, as a table and as a plot."""

import base64
import io
from dataclasses import dataclass

from opkit.base.messages import Message, joined
from opkit.check.benchmark import Measured, Point
from opkit.report import html
from opkit.report.base import View
from opkit.report.text import aligned

_INK = "#8a8a8a"
"""It reads on a light page and on a dark one, as do these."""
_COLOURS = ("#2f81f7", "#e8710a", "#2ea043", "#b05ce6")
_MARKERS = "os^D"


@dataclass(frozen=True, repr=False)
class Benchmark(View):
    """Prints as a table, and draws itself in a notebook."""

    _measured: Measured

    _page_title = Message("opkit benchmark")

    @property
    def points(self) -> list[Point]:
        """Each has a `series`, a `stage`, its `elements`, and the `seconds` for one call."""
        return list(self._measured.points)

    def _text(self) -> str:
        return joined("\n", [self._title, "", *aligned(self._table), "", *self._notes])

    @property
    def _title(self) -> str:
        return Message(
            "{op}: one call in {dtype}, on one CPU thread",
            op=self._measured.op,
            dtype=self._measured.dtype,
        )

    @property
    def _series(self) -> list[str]:
        return list(dict.fromkeys(point.series for point in self.points))

    @property
    def _table(self) -> list[list[str]]:
        """The times as rows of text, of which the first has the headings."""
        times: dict[tuple[str, int], dict[str, float]] = {}
        for point in sorted(self.points, key=lambda p: (p.stage != "forward", p.elements)):
            times.setdefault((point.stage, point.elements), {})[point.series] = point.seconds

        def cell(row: dict[str, float], series: str) -> str:
            own = row.get(self._measured.op) if series != self._measured.op else None
            if series not in row:
                return "-"
            ratio = f" ({float(f'{row[series] / own:.2g}'):g}x)" if own else ""
            return _duration(row[series]) + ratio

        return [[Message("stage"), Message("elements"), *self._series]] + [
            [stage, f"{elements:,}", *(cell(row, series) for series in self._series)]
            for (stage, elements), row in times.items()
        ]

    @property
    def _notes(self) -> list[str]:
        measured = self._measured
        notes: list[str] = [
            Message(
                "In brackets: that time over {op}'s. The references are timed as written.",
                op=measured.op,
            )
        ]
        if measured.is_kernel_alone:
            notes.append(
                Message(
                    "{op} is its kernel alone. The others pay for a call from Python.",
                    op=measured.op,
                )
            )
        notes.append(Message("The largest input: {case}", case=measured.cases[max(measured.cases)]))
        return [*notes, *measured.notes, *measured.left_out.values()]

    def _html(self) -> str:
        plot = base64.b64encode(self._plot()).decode()
        values = {"title": self._title, "table": self._table, "notes": self._notes}
        return html.render_template("benchmark", plot=plot, **values)

    def _plot(self) -> bytes:
        """Return a PNG, which Jupyter shows even in a notebook that is not trusted."""
        from matplotlib.figure import Figure  # Slow to import.

        stages = list(dict.fromkeys(point.stage for point in self.points))
        figure = Figure(figsize=(4.4 * len(stages), 3.2), dpi=160, layout="constrained")
        grid = figure.subplots(1, len(stages), sharey=True, squeeze=False)
        for axes, stage in zip(grid[0], stages, strict=True):
            for series, colour, marker in zip(self._series, _COLOURS, _MARKERS, strict=False):
                own = [p for p in self.points if (p.series, p.stage) == (series, stage)]
                if line := sorted((p.elements, p.seconds) for p in own):
                    axes.loglog(*zip(*line, strict=True), color=colour, marker=marker, label=series)
            axes.set_title(stage, color=_INK)
            axes.set_xlabel("elements", color=_INK)
            axes.yaxis.set_major_formatter(lambda seconds, _: _duration(seconds))
            axes.tick_params(which="both", colors=_INK)
            axes.grid(color=_INK, alpha=0.25)
            axes.spines[:].set_color(_INK)
            axes.legend(frameon=False, labelcolor=_INK)
        figure.savefig(stream := io.BytesIO(), format="png", transparent=True)
        return stream.getvalue()


def _duration(seconds: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("\N{MICRO SIGN}s", 1e-6), ("ns", 1e-9))
    name, size = next((unit for unit in units if seconds >= unit[1] * 0.9995), units[-1])
    return f"{seconds / size:.3g} {name}"
