---
# meta/argument_specs.yml describes these.
gpu_maintenance_mode: safe
gpu_maintenance_reason: ""
gpu_maintenance_request_id: ""
gpu_maintenance_max_unavailable: "1"
gpu_maintenance_max_cordoned: "1"
gpu_maintenance_windows: []
gpu_maintenance_timezone: UTC
gpu_maintenance_interruptible: []
gpu_maintenance_excused: []
gpu_maintenance_ownership_label: ""
gpu_maintenance_control_plane: false
gpu_maintenance_on_reboot_required: false
gpu_maintenance_on_findings: false
gpu_maintenance_slurm_mode: safe
gpu_maintenance_slurm_write_gres: false
gpu_maintenance_notice_tasks: ""
gpu_maintenance_notice_period: 0
gpu_maintenance_patch_tasks: ""
gpu_maintenance_check_tasks: ""
gpu_maintenance_power_cycle_tasks: ""
gpu_maintenance_soak: 0
gpu_maintenance_boot_timeout: 1800
gpu_maintenance_termination_timeout: 600
gpu_maintenance_eviction_timeout: 300
gpu_maintenance_takeover_after: 120
