---
- name: Read the result back
  baremetal.gpu.role_step:
    step: conclude
  register: baremetal_gpu_host

- name: Keep the node labels true
  baremetal.gpu.role_step:
    step: labels
  register: baremetal_gpu_fleet
  run_once: true  # noqa: run-once[task]

- name: Summary
  baremetal.gpu.role_step:
    step: summary
  register: baremetal_gpu_summary
  run_once: true  # noqa: run-once[task]

- name: Give the verdict
  ansible.builtin.import_tasks: verdict.yml
