---
galaxy_info:
  author: baremetal.gpu contributors
  description: Label the nodes, and install the GPU Operator with its driver and toolkit off
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
