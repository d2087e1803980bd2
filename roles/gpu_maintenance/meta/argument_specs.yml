---
# The types are raw because the collection's own normaliser checks and converts each value.
argument_specs:
  main:
    short_description: Advance a host's stored maintenance operation, from cordon through reboot to return
    options:
      gpu_maintenance_boot_timeout:
        type: raw
        default: 1800
        description: Seconds to wait for a rebooted host and its node to come back.
      baremetal_gpu_kubeconfig:
        type: raw
        default: ""
        description: The kubeconfig, on the controller. No cluster is used unless this names one.
      baremetal_gpu_kube_context:
        type: raw
        default: ""
        description: The context to use, if not the kubeconfig's current one.
