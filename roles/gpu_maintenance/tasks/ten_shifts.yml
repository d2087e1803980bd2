---
- &shift
  name: Take a shift
  ansible.builtin.import_tasks: next_shift.yml
- *shift
- *shift
- *shift
- *shift
- *shift
- *shift
- *shift
- *shift
- *shift
