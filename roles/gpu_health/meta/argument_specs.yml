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
