---
galaxy_info:
  author: baremetal.gpu contributors
  description: Install and hold a compute-only NVIDIA driver, and reboot a new host if it must
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
