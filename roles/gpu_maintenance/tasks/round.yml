---
- name: Hand out slots, and wait until a host is due for a poll
  baremetal.gpu.maintenance:
    task: coordinate
  register: baremetal_gpu_round  # noqa: var-naming[no-role-prefix]
  run_once: true  # noqa: run-once[task]
  # A playbook's summary names the cause, and its verdict fails the run.
  ignore_errors: "{{ baremetal_gpu_host.state.profile.report_as != '' }}"

- name: Leave the shift when it has ended, or does not need the host
  ansible.builtin.meta: end_role
  when: baremetal_gpu_round is failed or baremetal_gpu_round.ends_shift or inventory_hostname not in baremetal_gpu_round.awake

- name: Poll
  block:
    - name: Take the host through its next phases
      baremetal.gpu.maintenance:
        task: advance
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]

    # One task for both, since even a skipped one costs every host a fork in every round.
    - name: Run the user's own tasks, or note a power cycle
      ansible.builtin.include_tasks: "{{ 'hook.yml' if baremetal_gpu_host.hook is defined else 'keep_slot.yml' }}"
      when: baremetal_gpu_host.hook is defined or baremetal_gpu_host.keepers is defined
  rescue:
    # The next round must see the failure, to stop the rollout and resolve the slot.
    - name: Keep the host for the summary, unless the failure is not one of ours
      baremetal.gpu.run_report:
        task: keep_host
      register: baremetal_gpu_host  # noqa: var-naming[no-role-prefix]
