---
- name: Install Slurm's RebootProgram and health check
  baremetal.gpu.role_step:
    step: slurm
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
