---
galaxy_info:
  author: baremetal.gpu contributors
  description: Give containerd the nvidia handler, with CDI
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
