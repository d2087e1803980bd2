---
# meta/argument_specs.yml describes these.
nvidia_driver_version: ""
nvidia_driver_source: auto
nvidia_driver_module_flavour: auto
nvidia_driver_module_options: {}
nvidia_driver_excluded_gpus: []
nvidia_driver_libraries: []
nvidia_driver_peermem: false
nvidia_driver_fabric: auto
nvidia_driver_replace_runfile: false
nvidia_driver_require_rollback: true
nvidia_driver_repository: ""
nvidia_driver_key_url: ""
nvidia_driver_key_fingerprint: ""
nvidia_driver_username: ""
nvidia_driver_password: ""
nvidia_driver_proxy: ""
nvidia_driver_reboot: true
