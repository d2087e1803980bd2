---
# meta/argument_specs.yml describes these.
gpu_node_pool_name: default
gpu_node_pool_manifests: []
gpu_node_pool_update_strategy: ""
gpu_node_pool_promote: false
gpu_node_pool_tolerated_failures: "0"
gpu_node_pool_os_updates: none
gpu_node_pool_kernel: ""
gpu_node_pool_update_also: []
gpu_node_pool_require_trial_boot: true
