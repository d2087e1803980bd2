---
- name: Observe each host and read its pool's declaration
  baremetal.gpu.role_step:
    step: declare
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

- name: Settle each pool's configuration
  ansible.builtin.import_tasks: settle.yml

- name: Store the pool on each host
  baremetal.gpu.role_step:
    step: join
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
