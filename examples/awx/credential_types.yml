---
# The injectors are AWX's templates, which !unsafe keeps from Ansible.
# Each field names its type: AWX would add it, and the next run would see a difference.
gpu_awx_credential_types:
  package mirror:
    inputs:
      fields:
        - { id: username, label: User name, type: string }
        - { id: password, label: Password, type: string, secret: true }
      required: [username, password]
    injectors:
      extra_vars:
        nvidia_driver_username: !unsafe "{{ username }}"
        nvidia_driver_password: !unsafe "{{ password }}"
        nvidia_toolkit_username: !unsafe "{{ username }}"
        nvidia_toolkit_password: !unsafe "{{ password }}"
  kubeconfig:
    inputs:
      fields:
        - id: kubeconfig
          label: Kubeconfig
          help_text: The whole file, with its certificates embedded.
          type: string
          secret: true
          multiline: true
      required: [kubeconfig]
    injectors:
      file:
        template: !unsafe "{{ kubeconfig }}"
      extra_vars:
        baremetal_gpu_kubeconfig: !unsafe "{{ tower.filename }}"
  BMC:
    inputs:
      fields:
        - { id: username, label: User name, type: string }
        - { id: password, label: Password, type: string, secret: true }
      required: [username, password]
    # Extra variables would hide the logins that the inventory gives to single hosts.
    injectors:
      env:
        BAREMETAL_GPU_BMC_USERNAME: !unsafe "{{ username }}"
        BAREMETAL_GPU_BMC_PASSWORD: !unsafe "{{ password }}"
