"""Which spellings of a key containerd reads.

A key that names a field of a Go struct is matched loosely. One that is a map's key, such as a plugin's or a handler's
name, is exact.
"""

from __future__ import annotations

from collections.abc import Iterable


def spellings(field: str, names: Iterable[str], major: int) -> list[str]:
    """Return the names that this major release reads as the field, with the one that counts last.

    Give the names in the order in which containerd meets them: a file's own at its top level, and sorted in a
    plugin's table, which 2.x writes out again before it decodes it.
    """
    if major >= 2:  # go-toml 2: structFieldPath in unmarshaler.go
        return [name for name in names if name.lower() == field.lower()]
    # go-toml 1 takes the first of these that it finds: keysToTry in marshal.go
    tried = [field, field.lower(), field.upper(), field[0].lower() + field[1:]]
    return sorted((name for name in names if name in tried), key=tried.index, reverse=True)
