# Copyright: the baremetal.gpu contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    CHANGES = r"""
options: {}
attributes:
  check_mode:
    description: Reports what would change, and changes nothing.
    support: full
  diff_mode:
    description: Shows the files and packages that change.
    support: full
"""

    NO_DIFF = r"""
options: {}
attributes:
  check_mode:
    description: Changes nothing in check mode.
    support: full
  diff_mode:
    description: Has no difference to show.
    support: none
"""

    REPOSITORY = r"""
options:
  repository:
    description:
      - A mirror of NVIDIA's repository, with the same layout below this URL.
      - If the host already has an entry for the repository, that entry and its key are used.
    type: str
  key_url:
    description: Where the repository's armoured signing key is, if not where NVIDIA keeps it.
    type: str
  key_fingerprint:
    description: The fingerprint that the signing key must have, if the mirror is signed with a key of its own.
    type: str
  username:
    description: The user name for the mirror.
    type: str
  password:
    description: Its password. It is kept in a file that only root can read.
    type: str
  proxy:
    description: An HTTP proxy for this repository alone. The package manager's own setting applies without it.
    type: str
"""
