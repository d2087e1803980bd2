---
# meta/argument_specs.yml describes these.
gpu_operator_enabled: true
gpu_operator_version: ""
gpu_operator_repository: https://helm.ngc.nvidia.com/nvidia
gpu_operator_chart: gpu-operator
gpu_operator_namespace: gpu-operator
gpu_operator_release_name: gpu-operator
gpu_operator_mig_strategy: ""
gpu_operator_mig_config: ""
gpu_operator_registry: ""
gpu_operator_image_pull_secret: ""
gpu_operator_values: {}
gpu_operator_timeout: 900
