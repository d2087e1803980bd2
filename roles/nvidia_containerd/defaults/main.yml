---
# meta/argument_specs.yml describes these.
nvidia_containerd_enabled: true
nvidia_containerd_executable: ""
nvidia_containerd_config: ""
nvidia_containerd_restart: true
nvidia_containerd_enable_cri: false
