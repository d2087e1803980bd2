---
# meta/argument_specs.yml describes these.
gpu_health_timeout: 60
