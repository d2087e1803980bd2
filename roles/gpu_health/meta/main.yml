---
galaxy_info:
  author: baremetal.gpu contributors
  description: Validate the host's driver and GPUs, and fail a sick host
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
