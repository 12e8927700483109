"""Writing into an op folder. Nothing that the user wrote is ever lost."""

from opkit.authoring.backups import BACKUPS, keep_copy
from opkit.authoring.saving import save_spec

__all__ = ["BACKUPS", "keep_copy", "save_spec"]
