---
- name: Publish the result for AWX
  ansible.builtin.set_stats:
    data:
      baremetal_gpu_result: "{{ baremetal_gpu_summary.artifact }}"
    aggregate: false
  run_once: true  # noqa: run-once[task]

- name: Fail the hosts that need attention
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_summary.failures[inventory_hostname] }}: see the summary above."
  when: inventory_hostname in baremetal_gpu_summary.failures
