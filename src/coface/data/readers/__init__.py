"""Read graphs from files, folders, names and other libraries' objects."""

from coface.data.readers.dispatch import read

__all__ = ["read"]
