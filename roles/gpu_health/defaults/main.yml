---
# meta/argument_specs.yml describes these.
gpu_health_timeout: 60
gpu_health_waivers: []
gpu_health_link_severity: warning
gpu_health_fail_on: fatal
gpu_health_tolerated_hosts: "0"
gpu_health_report_dir: ""
gpu_health_bundle_size: 100
gpu_health_bundle_timeout: 600
