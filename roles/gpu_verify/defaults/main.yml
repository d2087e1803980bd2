---
# meta/argument_specs.yml describes these.
gpu_verify_level: standard
gpu_verify_after_maintenance: quick
gpu_verify_duration: 600
gpu_verify_tools: []
gpu_verify_install_dcgm: false
