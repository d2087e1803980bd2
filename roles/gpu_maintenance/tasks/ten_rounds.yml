---
- name: Take ten rounds
  ansible.builtin.include_tasks: round.yml
  loop: "{{ range(10) | list }}"
  loop_control:
    loop_var: gpu_maintenance_round
