---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Wire Docker, Podman, CRI-O and Kubernetes distributions to the GPUs
    description:
      - Finds the container runtimes that a host has besides plain containerd, and configures each in its own way.
      - >-
        A restart that could hurt a container is staged for C(rollout.yml). If a daemon does not take a change, the old
        files are restored.
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      gpu_runtime_enabled:
        type: raw
        description:
          - >-
            Whether to configure these runtimes. If blank, they are configured unless C(nvidia_containerd_enabled) or
            C(nvidia_containerd_restart) is false, and one that cannot be is a warning. If true, it fails the host.
          - A boolean.
      gpu_runtime_skip:
        type: raw
        default: []
        description:
          - The runtimes to leave alone.
          - A list of any of V(docker), V(podman), V(k3s), V(rke2), V(k0s), V(microk8s), V(kubespray) and V(crio).
      gpu_runtime_restart:
        type: raw
        description:
          - >-
            Whether a daemon may be restarted, at once if that hurts no container and otherwise by C(rollout.yml). If
            blank, it follows C(nvidia_containerd_restart).
          - A boolean.
      gpu_runtime_set_as_default:
        type: raw
        description:
          - Whether nvidia is their default runtime. If blank, the default stays as it is.
          - A boolean.
