---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Test that each GPU computes, and is as fast as it should be
    description:
      - >-
        Takes each node out of service once it is idle, runs the CUDA probe on its GPUs, and returns it without a
        reboot. A node that fails is parked. The limit and the allowed hours are those of the role C(gpu_maintenance).
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      gpu_verify_level:
        type: raw
        default: standard
        description:
          - How thoroughly C(verify.yml) and this role test a node.
          - One of V(quick), V(standard) and V(burn-in).
      gpu_verify_after_maintenance:
        type: raw
        default: quick
        description:
          - The test with which every maintenance ends, and with which a rollout's canary is measured.
          - One of V(none), V(quick), V(standard) and V(burn-in).
      gpu_verify_duration:
        type: raw
        default: 600
        description:
          - Seconds that a burn-in lasts.
          - An integer, 1 or more.
      gpu_verify_tools:
        type: raw
        default: []
        description:
          - The tools that C(verify.yml) and this role run as well, on hosts that have them.
          - A list of any of V(dcgm) and V(nccl).
      gpu_verify_install_dcgm:
        type: raw
        default: false
        description:
          - Whether C(site.yml) installs and holds DCGM, from the driver's NVIDIA repository. C(uninstall.yml) removes it.
          - A boolean.
