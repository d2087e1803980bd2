---
# Nothing here may refuse a value that the parsers read: see docs/variables.md.
argument_specs:
  main:
    short_description: Label the nodes, and install the GPU Operator with its driver and toolkit off
    description:
      - >-
        Labels the nodes, installs NVIDIA's GPU Operator with Helm, and waits until each healthy node offers its GPUs.
        The Operator's own driver and toolkit stay off.
      - No cluster is used unless O(baremetal_gpu_kubeconfig) names one.
      - >-
        A blank or null variable has its default. Choices may be written in any letter case. The role itself checks each
        value, and an option of type C(raw) gives its type in words.
    author: baremetal.gpu contributors
    options:
      gpu_operator_enabled:
        type: raw
        default: true
        description:
          - Whether to install the Operator. Nodes are labelled either way.
          - A boolean.
      gpu_operator_version:
        type: str
        description:
          - The chart's version. If blank, a new cluster gets v26.7.0 and others keep theirs.
      gpu_operator_repository:
        type: raw
        default: https://helm.ngc.nvidia.com/nvidia
        description:
          - The Helm repository that has the chart.
          - A string.
      gpu_operator_chart:
        type: raw
        default: gpu-operator
        description:
          - >-
            The chart's name in that repository, an C(oci://) address, or a path on the controller that starts with
            C(/), C(.) or C(~). A chart at a path has whatever version it declares.
          - A string.
      gpu_operator_namespace:
        type: raw
        default: gpu-operator
        description:
          - The namespace of a new release.
          - A string.
      gpu_operator_release_name:
        type: raw
        default: gpu-operator
        description:
          - The name of a new release.
          - A string.
      gpu_operator_dra:
        type: raw
        description:
          - >-
            Whether a new Operator hands out GPUs through Dynamic Resource Allocation, with a GPUCluster in place of a
            ClusterPolicy. If blank, a cluster keeps what it has, and a new one gets a ClusterPolicy.
          - A boolean.
      gpu_operator_time_slicing_replicas:
        type: raw
        description:
          - How many pods may share each GPU by time-slicing.
          - An integer.
      gpu_operator_mig_strategy:
        type: str
        description:
          - How MIG devices are offered.
          - One of V(none), V(single) and V(mixed).
      gpu_operator_mig_config:
        type: str
        description:
          - This host's MIG layout, such as V(all-1g.10gb). On a serving node a change is staged for C(rollout.yml).
      gpu_operator_dcgm_exporter:
        type: raw
        description:
          - Whether to run the DCGM exporter. If blank, the chart decides.
          - A boolean.
      gpu_operator_registry:
        type: str
        description:
          - A registry that mirrors NVIDIA's images under their own paths.
      gpu_operator_image_pull_secret:
        type: str
        description:
          - The name of that registry's Secret, in the release's namespace.
      gpu_operator_values:
        type: raw
        default: {}
        description:
          - More chart values. They are checked against the chart, and win over the role's other variables.
          - A mapping, or the path of a values file on the controller.
      gpu_operator_timeout:
        type: raw
        default: 900
        description:
          - Seconds to wait for Helm, and then for each healthy node's GPUs to be allocatable.
          - An integer, 1 or more.
      baremetal_gpu_kubeconfig:
        type: path
        description:
          - The kubeconfig, on the controller. No cluster is used unless this names one.
      baremetal_gpu_kube_context:
        type: str
        description:
          - The context to use, if not the kubeconfig's current one.
      baremetal_gpu_label_prefix:
        type: raw
        default: baremetal.gpu
        description:
          - The prefix of the node labels. Annotations always use C(baremetal.gpu).
          - A string.
