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
        description: The release's namespace.
      gpu_operator_release_name:
        type: raw
        default: gpu-operator
        description: The release's name.
      gpu_operator_values:
        type: raw
        default: {}
        description: More chart values. Those that turn the driver or the toolkit on, or CDI off, are refused.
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
