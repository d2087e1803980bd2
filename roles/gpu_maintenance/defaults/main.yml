---
# meta/argument_specs.yml describes these.
gpu_maintenance_boot_timeout: 1800
