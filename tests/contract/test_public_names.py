"""A playbook, inventory or script that was written for a release keeps working. Labels are in test_stored_formats."""

import pytest

from contract import goldens, names


def broken(name, old, new):
    if name.endswith(" requires"):
        return [f"{name} {each} now" for each in new if each not in old]
    if name.endswith(" choices"):  # No choices means any value.
        return [f"{name} were {old} and are {new}"] if new and not (old and set(old) <= set(new)) else []
    if name.endswith(" default") and old == "" and new == []:  # A text may become a list of them.
        return []
    return goldens.lost(old, new, name)


@pytest.mark.parametrize("release", goldens.RELEASES)
def test_every_public_name_is_still_there_and_means_the_same(release):
    released, today = goldens.read(release, "names"), names.public()
    assert [name for name in released if name not in today] == []
    assert [each for name, old in released.items() for each in broken(name, old, today[name])] == []
