---
# meta/argument_specs.yml describes these.
gpu_runtime_skip: []
