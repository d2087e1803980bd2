---
- name: Keep the host for the summary, unless the failure is not one of ours
  baremetal.gpu.run_report:
    task: keep_host
  register: baremetal_gpu_host
