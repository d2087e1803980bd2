---
# All hosts begin the first shift. Those that only wait have left by the time that a loop is expanded.
- &round
  name: Take a round
  ansible.builtin.import_tasks: round.yml
- *round
- name: Take ten rounds
  ansible.builtin.include_tasks: ten_rounds.yml
- name: Take more rounds
  ansible.builtin.include_tasks: more_rounds.yml
