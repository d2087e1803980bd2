---
# Ansible would expand a loop for every host before its first turn, and deep recursion is slow.
- &ten
  name: Take ten shifts
  ansible.builtin.include_tasks: ten_shifts.yml
- *ten
- *ten
- *ten
- *ten
- *ten
- *ten
- *ten
- *ten
- *ten
