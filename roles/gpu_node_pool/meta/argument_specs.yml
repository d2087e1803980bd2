---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Resolve each pool to one exact configuration, and keep its revisions
    description:
      - >-
        Resolves each pool of hosts to one exact driver, module flavour and toolkit, and stores that configuration as a
        revision.
      - It installs nothing. C(rollout.yml) takes a pool's hosts to a new revision.
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      gpu_node_pool_name:
        type: raw
        default: default
        description:
          - The host's pool. Its hosts must agree on the driver version, the module flavour and the toolkit version.
          - A string.
      gpu_node_pool_manifests:
        type: raw
        default: []
        description:
          - >-
            Files or folders on the controller with C(NodePool) manifests, which declare pools in place of the
            inventory's variables.
          - A list of paths, or one path.
      gpu_node_pool_update_strategy:
        type: str
        description:
          - >-
            What becomes active by itself. V(Manual): nothing. V(OnSpecUpdate), which blank means: an edit of the
            declaration. V(Always): new releases too.
          - One of V(Manual), V(OnSpecUpdate) and V(Always).
      gpu_node_pool_promote:
        type: raw
        default: false
        description:
          - Whether this run makes the pending configuration active.
          - A boolean.
      gpu_node_pool_revision:
        type: raw
        description:
          - The revision that C(rollback.yml) returns to. If unset, the one that was active before.
          - An integer.
      gpu_node_pool_tolerated_failures:
        type: raw
        default: "0"
        description:
          - How many nodes, or what percentage, may fail before a rollout stops.
          - An integer or a percentage.
      gpu_node_pool_tolerated_loss:
        type: raw
        description:
          - >-
            How much slower a change may make the canary's GPUs, as in V(10%). A greater loss restores the canary and
            stops the rollout. If blank, a loss is only reported.
          - An integer from 1 to 99, with or without a percent sign.
      gpu_node_pool_os_updates:
        type: raw
        default: none
        description:
          - Which of the operating system's updates C(rollout.yml) installs, the kernel's included.
          - One of V(none), V(security) and V(all).
      gpu_node_pool_kernel:
        type: str
        description:
          - >-
            The kernel that C(rollout.yml) brings the hosts to, as C(uname -r) prints it. With it, updates bring no
            other.
      gpu_node_pool_update_also:
        type: raw
        default: []
        description:
          - The software that the updates may move too.
          - A list of any of V(kubelet), V(containerd) and V(slurm).
      gpu_node_pool_require_trial_boot:
        type: raw
        default: true
        description:
          - >-
            Whether a host whose boot loader cannot boot a kernel once keeps its kernel. If not, a kernel that does not
            come up needs the console.
          - A boolean.
      baremetal_gpu_kubeconfig:
        type: path
        description:
          - The kubeconfig, on the controller. No cluster is used unless this names one.
      baremetal_gpu_kube_context:
        type: str
        description:
          - The context to use, if not the kubeconfig's current one.
