---
# meta/argument_specs.yml describes these.
gpu_node_pool_name: default
gpu_node_pool_manifests: []
gpu_node_pool_update_strategy: ""
gpu_node_pool_promote: false
gpu_node_pool_tolerated_failures: "0"
