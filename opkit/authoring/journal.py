"""What cells have written into a folder, as digests. It tells their work from an editor's.

No result depends on the journal. Without it, every cell counts as new, and all that a cell replaces
is kept for good.
"""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from opkit.base.files import CPP_SUFFIXES, digest, read_source
from opkit.base.writing import write_if_changed
from opkit.source.bodies import all_bodies

JOURNAL = ".written"
_MOST_CELLS = 300


class FileRecord(BaseModel):
    """What cells have done to one file."""

    model_config = ConfigDict(defer_build=True)

    text: str = ""
    """The digest of the file, if cells wrote all of it. An editor's edit makes it differ."""
    bodies: list[str] = Field(default_factory=list)
    """The digests of the function bodies that cells have left in the file."""
    definitions: list[str] = Field(default_factory=list)
    """The digests of the whole functions and classes that cells have held."""
    cells: dict[str, str] = Field(default_factory=dict)
    """For each cell that has been run, the digest of the signature that the op had then."""
    former_names: list[str] = Field(default_factory=list)
    """What the file was called before the op was renamed."""

    def add_cell(self, cell: str, signature: str) -> None:
        """Record that a cell has run. The oldest cells are forgotten."""
        others = [item for item in self.cells.items() if item[0] != cell_digest(cell)]
        self.cells = dict([*others[-_MOST_CELLS:], (cell_digest(cell), signature)])

    def add_definition(self, text: str) -> None:
        others = [each for each in self.definitions if each != digest(text)]
        self.definitions = [*others[-_MOST_CELLS:], digest(text)]

    def own_all(self, name: str, text: str) -> None:
        """Record that cells wrote all of `text`."""
        self.text = digest(text)
        self.bodies = list(map(digest, all_bodies(text))) if name.endswith(CPP_SUFFIXES) else []

    def follow(self, before: str, after: str) -> None:
        """Record a change that the kit has made to a part of the file."""
        self.text = digest(after) if self.text == digest(before) else ""


class Journal(BaseModel):
    model_config = ConfigDict(defer_build=True)

    files: dict[str, FileRecord] = Field(default_factory=dict)
    made_with: dict[str, str] | None = None
    """The arguments of the `Op.new` that made the folder, if that call is meant to be rerun."""
    unsorted: list[str] = Field(default_factory=list)
    """The journal of opkit 0.1.0: digests of texts, and of cells with their files' names."""

    @classmethod
    def read(cls, folder: Path) -> "Journal":
        file = folder / JOURNAL
        text = read_source(file) if file.is_file() else ""
        try:
            return cls.model_validate_json(text.encode(errors="replace"))
        except ValidationError:
            return cls(unsorted=[line for line in text.splitlines() if line.isalnum()])

    def write(self, folder: Path) -> None:
        write_if_changed(folder / JOURNAL, self.model_dump_json(exclude_defaults=True) + "\n")

    def record_of(self, name: str, text: str) -> FileRecord:
        """Return the record of a file that now holds `text`, and start one if need be."""
        if name not in self.files:
            self.files[name] = FileRecord()
            if digest(text) in self.unsorted:
                self.files[name].own_all(name, text)
        return self.files[name]

    def has_run(self, name: str, cell: str) -> bool:
        """Return whether this very cell has been written into the file before."""
        record = self.files[name]
        is_unsorted = any(digest(n, cell) in self.unsorted for n in (name, *record.former_names))
        return cell_digest(cell) in record.cells or is_unsorted

    def renamed_to(self, name: str, cell: str) -> str | None:
        """Return the present name of a file that this cell wrote when it was called `name`."""
        found = (new for new, record in self.files.items() if name in record.former_names)
        return next((new for new in found if self.has_run(new, cell)), None)


def cell_digest(cell: str) -> str:
    return digest(cell.rstrip())
