---
- name: Take the next step
  baremetal.gpu.role_step:
    step: maintenance
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

- name: Leave when nothing is left to wait for
  ansible.builtin.meta: end_role
  when: baremetal_gpu_host.pause is not defined

- name: Pause between rounds, which holds no fork
  ansible.builtin.pause:
    seconds: "{{ baremetal_gpu_host.pause }}"
