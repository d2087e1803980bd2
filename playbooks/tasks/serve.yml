---
- name: Stop the run at the hosts that refuse it
  ansible.builtin.fail:
    msg: "{{ baremetal_gpu_pools.refused[inventory_hostname] }}"
  when: inventory_hostname in baremetal_gpu_pools.refused | default([])
  any_errors_fatal: true

- name: Plain hosts
  block:
    - name: Store the request on a host that has no Node
      baremetal.gpu.reboot_request:
        task: store_on_host
      register: baremetal_gpu_host
  rescue:
    - name: Keep failed hosts for the summary
      ansible.builtin.import_tasks: keep_host.yml

- name: Take the nodes through maintenance
  ansible.builtin.include_role:
    name: baremetal.gpu.gpu_maintenance
    rolespec_validate: false

- name: Finish
  ansible.builtin.import_tasks: finish.yml
