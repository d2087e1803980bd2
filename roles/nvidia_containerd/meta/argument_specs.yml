---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Give containerd the nvidia handler, with CDI
    description:
      - Gives containerd a handler named C(nvidia) and switches CDI on. It does nothing on a host without containerd.
      - >-
        The daemon is not restarted while GPU jobs run. If it lacks the handler after a restart, the old files are
        restored.
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      nvidia_containerd_enabled:
        type: raw
        default: true
        description:
          - Whether to configure containerd on a host that has it.
          - A boolean.
      nvidia_containerd_executable:
        type: path
        description:
          - The containerd program, if not the one that C(containerd.service) runs.
      nvidia_containerd_config:
        type: path
        description:
          - The root file, if not the one that C(containerd.service) reads.
      nvidia_containerd_restart:
        type: raw
        default: true
        description:
          - Whether to restart a daemon whose handler differs. That waits for GPU jobs; other containers outlive it.
          - A boolean.
      nvidia_containerd_set_as_default:
        type: raw
        description:
          - Whether nvidia is the default runtime. If blank, the default stays as it is.
          - A boolean.
      nvidia_containerd_enable_cri:
        type: raw
        default: false
        description:
          - Whether the CRI plugin may be taken out of C(disabled_plugins).
          - A boolean.
