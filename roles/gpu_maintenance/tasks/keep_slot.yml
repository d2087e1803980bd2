---
- name: Note the power cycle on other hosts of the pool, for as long as it lasts
  baremetal.gpu.maintenance:
    task: keep_slot
    slot: "{{ baremetal_gpu_host.slot }}"
  register: baremetal_gpu_kept  # noqa: var-naming[no-role-prefix]
  loop: "{{ baremetal_gpu_host.keepers }}"
  loop_control:
    loop_var: gpu_maintenance_keeper
  delegate_to: "{{ gpu_maintenance_keeper }}"
