---
- name: Hand out slots, and wait until a host needs a look
  baremetal.gpu.role_step:
    step: dispatch
  register: baremetal_gpu_round  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]

- name: Leave when nothing is left to wait for
  ansible.builtin.meta: end_role
  when: baremetal_gpu_round.done or inventory_hostname in baremetal_gpu_round.leaving

- name: Take the next step
  baremetal.gpu.role_step:
    step: advance
  register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

- name: Run the user's own tasks
  ansible.builtin.include_tasks: hook.yml
  when: baremetal_gpu_host.hook is defined
