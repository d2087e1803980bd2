---
# The types are raw because the collection's own normaliser checks and converts each value.
argument_specs:
  main:
    short_description: Validate the host's driver and GPUs, and fail a sick host
    options:
      gpu_health_timeout:
        type: raw
        default: 60
        description: Seconds to wait for each call of C(nvidia-smi).
      gpu_health_expected_gpus:
        type: raw
        description: How many GPUs the host should have. If blank, as many as its record says it has had.
      gpu_health_waivers:
        type: raw
        default: []
        description: Findings to accept. Each has C(code) and C(reason), and may have C(gpu) and C(host).
      gpu_health_fail_on:
        type: raw
        default: fatal
        description: What counts against a host in C(doctor.yml), one of V(fatal), V(warning) and V(never).
      gpu_health_tolerated_hosts:
        type: raw
        default: "0"
        description: How many such hosts C(doctor.yml) tolerates, as a number or as a percentage such as V(5%).
      gpu_health_report_dir:
        type: raw
        default: ""
        description: A folder on the controller for C(doctor.yml)'s JSON, Prometheus and HTML reports.
