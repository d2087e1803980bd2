---
# The types are raw because the collection's own normaliser checks and converts each value.
argument_specs:
  main:
    short_description: Give containerd the nvidia handler, with CDI
    options:
      nvidia_containerd_enabled:
        type: raw
        default: true
        description: Whether to configure containerd on a host that has it.
      nvidia_containerd_executable:
        type: raw
        default: ""
        description: The containerd program, if not the one that C(containerd.service) runs.
      nvidia_containerd_config:
        type: raw
        default: ""
        description: The root file, if not the one that C(containerd.service) reads.
      nvidia_containerd_restart:
        type: raw
        default: true
        description: Whether to restart a daemon whose handler differs. That waits for GPU jobs; other containers outlive it.
      nvidia_containerd_set_as_default:
        type: raw
        description: Whether nvidia is the default runtime. If blank, the default stays as it is.
      nvidia_containerd_enable_cri:
        type: raw
        default: false
        description: Whether the CRI plugin may be taken out of C(disabled_plugins).
