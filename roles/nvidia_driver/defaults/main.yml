---
# meta/argument_specs.yml describes these.
nvidia_driver_version: ""
nvidia_driver_module_flavour: auto
nvidia_driver_repository: ""
nvidia_driver_key_url: ""
nvidia_driver_key_fingerprint: ""
nvidia_driver_reboot: true
