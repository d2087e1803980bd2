---
- name: Leave when nothing is left to wait for
  ansible.builtin.meta: end_role
  when: baremetal_gpu_round is failed or baremetal_gpu_round.done or inventory_hostname in baremetal_gpu_round.memory.left
# If Ansible has dropped a host of the shift, no other may be left to hand out the slots.
- name: Take a shift
  ansible.builtin.include_role:
    name: baremetal.gpu.gpu_maintenance
    tasks_from: rounds_of_a_shift.yml
    rolespec_validate: false
  when: inventory_hostname in baremetal_gpu_round.awake or baremetal_gpu_round.awake is not subset(ansible_play_batch)
