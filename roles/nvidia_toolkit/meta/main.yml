---
galaxy_info:
  author: baremetal.gpu contributors
  description: Install and hold the container toolkit, with a CDI spec made at each boot
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
