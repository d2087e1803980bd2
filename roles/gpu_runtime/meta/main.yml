---
galaxy_info:
  author: baremetal.gpu contributors
  description: Wire Docker, Podman, CRI-O and Kubernetes distributions to the GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
