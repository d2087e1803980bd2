---
# A loop of includes is expanded in advance, and deep recursion is slow, so this uses a little of each.
- name: Take five rounds of the host's maintenance
  ansible.builtin.include_tasks: round.yml
  loop: "{{ range(5) | list }}"
  loop_control:
    loop_var: gpu_maintenance_round

- name: Take more rounds
  ansible.builtin.include_tasks: main.yml
