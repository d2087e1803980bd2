---
- name: Leave if the host is known to need no change
  ansible.builtin.meta: end_role
  when: "'slurm' in baremetal_gpu_host.unchanged | default([])"

- name: Install Slurm's RebootProgram and health check
  baremetal.gpu.component:
    task: apply
    name: slurm
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
