---
- name: Fail the hosts that need attention
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_summary.failures[inventory_hostname] }}: see the summary above."
  when: inventory_hostname in baremetal_gpu_summary.failures
