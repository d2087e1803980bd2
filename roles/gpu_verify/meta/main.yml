---
galaxy_info:
  author: baremetal.gpu contributors
  description: Test that each GPU computes, and is as fast as it should be
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
