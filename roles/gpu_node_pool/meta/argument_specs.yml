---
# The types are raw because the collection's own normaliser checks and converts each value.
argument_specs:
  main:
    short_description: Resolve each pool to one exact configuration, and keep its revisions
    options:
      gpu_node_pool_name:
        type: raw
        default: default
        description: >-
          The host's pool. Its hosts must agree on the driver version, the module flavour and the toolkit version.
      gpu_node_pool_manifests:
        type: raw
        default: []
        description: >-
          Files or folders on the controller with C(NodePool) manifests, which declare pools in place of those
          variables.
      gpu_node_pool_update_strategy:
        type: raw
        default: ""
        description: >-
          What becomes active by itself. V(Manual): nothing. V(OnSpecUpdate), which blank means: an edit of the
          declaration. V(Always): new releases too.
      gpu_node_pool_promote:
        type: raw
        default: false
        description: Whether this run makes the pending configuration active.
      gpu_node_pool_revision:
        type: raw
        description: The revision that C(rollback.yml) returns to. If unset, the one that was active before.
      gpu_node_pool_tolerated_failures:
        type: raw
        default: "0"
        description: How many nodes, or what percentage, may fail before a rollout stops.
      gpu_node_pool_os_updates:
        type: raw
        default: none
        description: >-
          Which of the operating system's updates C(rollout.yml) installs, the kernel's included: V(none), V(security)
          or V(all).
      gpu_node_pool_kernel:
        type: raw
        default: ""
        description: >-
          The kernel that C(rollout.yml) brings the hosts to, as C(uname -r) prints it. With it, updates bring no other.
      gpu_node_pool_update_also:
        type: raw
        default: []
        description: Which of V(kubelet), V(containerd) and V(slurm) the updates may move too.
      gpu_node_pool_require_trial_boot:
        type: raw
        default: true
        description: >-
          Whether a host whose boot loader cannot boot a kernel once keeps its kernel. If not, a kernel that does not
          come up needs the console.
      baremetal_gpu_kubeconfig:
        type: raw
        default: ""
        description: The kubeconfig, on the controller. No cluster is used unless this names one.
      baremetal_gpu_kube_context:
        type: raw
        default: ""
        description: The context to use, if not the kubeconfig's current one.
