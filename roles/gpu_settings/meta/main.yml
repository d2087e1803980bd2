---
galaxy_info:
  author: baremetal.gpu contributors
  description: Keep the GPUs' power limits, clocks and modes
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
