---
# A task that is skipped still costs a fork for each host, and this does not.
- name: Leave if preflight has found nothing to plan
  ansible.builtin.meta: end_role
  when: >-
    'dcgm' in baremetal_gpu_host.unchanged | default([])
    or not (baremetal_gpu_host.state.plans.dcgm | default(true))
  tags: gpu_verify

- name: Install and hold DCGM, if it is asked for
  baremetal.gpu.component:
    task: apply
    name: dcgm
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
  tags: gpu_verify
