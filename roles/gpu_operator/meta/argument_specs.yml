---
# The types are raw because the collection's own normaliser checks and converts each value.
argument_specs:
  main:
    short_description: Label the nodes, and install the GPU Operator with its driver and toolkit off
    options:
      gpu_operator_enabled:
        type: raw
        default: true
        description: Whether to install the Operator. Nodes are labelled either way.
      gpu_operator_version:
        type: raw
        default: ""
        description: The chart's version. If blank, a new cluster gets v26.7.0 and others keep theirs.
      gpu_operator_repository:
        type: raw
        default: https://helm.ngc.nvidia.com/nvidia
        description: The Helm repository that has the chart.
      gpu_operator_chart:
        type: raw
        default: gpu-operator
        description: >-
          The chart's name in that repository, an C(oci://) address, or a path on the controller that starts with
          C(/), C(.) or C(~). A chart at a path has whatever version it declares.
      gpu_operator_namespace:
        type: raw
        default: gpu-operator
        description: The namespace of a new release.
      gpu_operator_release_name:
        type: raw
        default: gpu-operator
        description: The name of a new release.
      gpu_operator_time_slicing_replicas:
        type: raw
        description: How many pods may share each GPU by time-slicing.
      gpu_operator_mig_strategy:
        type: raw
        default: ""
        description: How MIG devices are offered, one of V(none), V(single) and V(mixed).
      gpu_operator_mig_config:
        type: raw
        default: ""
        description: >-
          This host's MIG layout, such as V(all-1g.10gb). On a serving node a change is staged for C(rollout.yml).
      gpu_operator_dcgm_exporter:
        type: raw
        description: Whether to run the DCGM exporter. If blank, the chart decides.
      gpu_operator_registry:
        type: raw
        default: ""
        description: A registry that mirrors NVIDIA's images under their own paths.
      gpu_operator_image_pull_secret:
        type: raw
        default: ""
        description: The name of that registry's Secret, in the release's namespace.
      gpu_operator_values:
        type: raw
        default: {}
        description: >-
          More chart values, as a mapping or as the path of a values file on the controller. They are checked against
          the chart, and win over the variables above.
      gpu_operator_timeout:
        type: raw
        default: 900
        description: Seconds to wait for Helm, and then for each healthy node's GPUs to be allocatable.
      baremetal_gpu_kubeconfig:
        type: raw
        default: ""
        description: The kubeconfig, on the controller. No cluster is used unless this names one.
      baremetal_gpu_kube_context:
        type: raw
        default: ""
        description: The context to use, if not the kubeconfig's current one.
      baremetal_gpu_label_prefix:
        type: raw
        default: baremetal.gpu
        description: The prefix of the node labels. Annotations always use C(baremetal.gpu).
