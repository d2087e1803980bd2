---
galaxy_info:
  author: baremetal.gpu contributors
  description: Resolve each pool to one exact configuration, and keep its revisions
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
