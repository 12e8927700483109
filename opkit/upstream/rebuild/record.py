"""The little that a build folder cannot tell about itself. Losing it costs no build."""

from pydantic import BaseModel, ConfigDict, ValidationError

from opkit.base.writing import write_if_changed
from opkit.upstream.rebuild.folder import BuildFolder, text_of

_FILE = "rebuild.json"


class RebuildRecord(BaseModel):
    """It is saved under these field names. Times are the file system's, in nanoseconds."""

    model_config = ConfigDict(extra="forbid")

    cmake_began: int = 0
    cmake_ended: int = 0
    ninja_succeeded: int = 0
    ninja_stopped: int = 0
    """When a run that has not succeeded was last seen."""
    mirrored: set[str] = set()
    """Every source that has had a copy, to tell a deleted file from a generated one."""
    tests_owed: list[str] = []
    """The tests that failed, or were kept from running."""

    @classmethod
    def read(cls, folder: BuildFolder) -> "RebuildRecord":
        try:
            return cls.model_validate_json(text_of(folder.own / _FILE))
        except ValidationError:
            return cls()

    def write(self, folder: BuildFolder) -> None:
        # JSON has no form for a file name that is not UTF-8.
        self.mirrored = set(filter(str.isprintable, self.mirrored))
        write_if_changed(folder.own / _FILE, self.model_dump_json())
