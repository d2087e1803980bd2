---
# Shared by every scenario.
prerun: false
dependency:
  enabled: false
driver:
  name: docker
provisioner:
  name: ansible
  playbooks:
    create: ../shared/create.yml
    destroy: ../shared/destroy.yml
    converge: ../shared/converge.yml
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
    ANSIBLE_INJECT_FACT_VARS: "false"
    ANSIBLE_PIPELINING: "true"
    ANSIBLE_INTERNAL_POLL_INTERVAL: "0.01"
    ANSIBLE_DISPLAY_SKIPPED_HOSTS: "false"
    PYTHONPATH: ${MOLECULE_PROJECT_DIRECTORY}/tests
  inventory:
    group_vars:
      gpu_nodes:
        nvidia_driver_version: "580"
verifier:
  name: testinfra
