---
galaxy_info:
  author: baremetal.gpu contributors
  description: Serve reboot requests and queued rollouts, from the cordon through the reboot to the uncordon
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
