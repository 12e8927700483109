"""Imported by a fork server, so that its children find the framework loaded."""

from opkit.compat.host import load_framework

load_framework()
