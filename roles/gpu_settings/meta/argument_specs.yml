---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Keep the GPUs' power limits, clocks and modes
    description:
      - >-
        Checks each value against every GPU's own range, applies at once what can hurt no job, and stages the rest for
        C(rollout.yml). The host applies the settings again after each boot and each GPU reset.
      - >-
        Each variable takes one value for all GPUs, or a mapping from words of a model's name, a PCI address, a UUID or
        C(all) to values. A setting that is blank or null is left alone.
    author: baremetal.gpu contributors
    options:
      gpu_settings_power_limit:
        type: raw
        default: {}
        description:
          - The power limit in watts, or V(default).
          - An integer, or a mapping of GPUs to such values.
      gpu_settings_locked_clocks:
        type: raw
        default: {}
        description:
          - The GPU's clock in MHz, a range such as V(1200-1410), or V(unlocked).
          - A string, or a mapping of GPUs to such values.
      gpu_settings_compute_mode:
        type: raw
        default: {}
        description:
          - How many processes may compute on a GPU.
          - One of V(default), V(exclusive_process) and V(prohibited), or a mapping of GPUs to these.
      gpu_settings_persistence:
        type: raw
        default: {}
        description:
          - Whether the GPU stays initialised while it is idle. The driver's role turns that on.
          - A boolean, or a mapping of GPUs to booleans.
      gpu_settings_ecc:
        type: raw
        default: {}
        description:
          - Whether the GPU's memory corrects errors.
          - A boolean, or a mapping of GPUs to booleans.
      gpu_settings_mig_layout:
        type: raw
        default: {}
        description:
          - The profile of each MIG instance, such as C([3g.40gb, 3g.40gb]), or V(none). Not with the GPU Operator.
          - A list, or a mapping of GPUs to lists.
