---
# meta/argument_specs.yml describes these.
gpu_settings_power_limit: {}
gpu_settings_locked_clocks: {}
gpu_settings_compute_mode: {}
gpu_settings_persistence: {}
gpu_settings_ecc: {}
gpu_settings_mig_layout: {}
