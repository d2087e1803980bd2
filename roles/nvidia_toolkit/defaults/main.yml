---
# meta/argument_specs.yml describes these.
nvidia_toolkit_version: ""
nvidia_toolkit_settings: {}
nvidia_toolkit_repository: ""
nvidia_toolkit_key_url: ""
nvidia_toolkit_key_fingerprint: ""
nvidia_toolkit_username: ""
nvidia_toolkit_password: ""
nvidia_toolkit_proxy: ""
