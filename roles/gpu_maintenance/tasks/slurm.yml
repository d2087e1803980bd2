---
- name: Install Slurm's RebootProgram and health check
  baremetal.gpu.component:
    task: apply
    name: slurm
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
