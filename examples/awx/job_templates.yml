---
gpu_awx_job_templates:
  site:
    description: Bring hosts up and repair drift, staging whatever would hurt a job.
    questions: [pattern, promote]
  plan:
    description: Show what a rollout would do, changing nothing.
    questions: [pattern, promote]
  doctor:
    description: Name what is wrong with the hosts, changing nothing.
    questions: [pattern, fail_on]
  status:
    description: Show where each pool and node stands, changing nothing.
    questions: [pattern]
  support_bundle:
    description: Write an archive for the vendor about each host, changing nothing.
    questions: [pattern, folder]
  verify:
    description: Test that the GPUs of idle hosts compute, and are as fast as they should be.
    questions: [pattern, level, mode, reason, wait]
  reboot:
    description: Take hosts out of service, reboot them and return them.
    questions: [pattern, mode, reason, wait]
  reconcile:
    description: Continue queued reboots and rollouts, and repair node labels.
    questions: [pattern, repair]
  rollout:
    description: Apply each pool's configuration, a canary first.
    questions: [pattern, promote, mode, reason, wait]
  rollback:
    description: Return a pool to an earlier revision.
    questions: [pattern, revision, mode, reason, wait]
  control:
    description: Steer a rollout, a host or a pool.
    questions: [pattern, action, reason]
  uninstall:
    description: Remove what the collection added.
    questions: [pattern]

# No question has a default, not even a blank one: AWX would pass it as an extra variable, which hides the inventory's.
# Numbers are asked as text, because AWX refuses a blank integer.
gpu_awx_questions:
  pattern:
    variable: gpu_hosts
    question_name: Hosts
    question_description: A host pattern. If blank, the group gpu_nodes.
    type: text
    required: false
  promote:
    variable: gpu_node_pool_promote
    question_name: Promote the pending configuration
    question_description: Whether each pool's pending configuration becomes its active one.
    type: multiplechoice
    choices: ["false", "true"]
    required: false
  revision:
    variable: gpu_node_pool_revision
    question_name: Revision
    question_description: The revision to return to. If blank, the one before.
    type: text
    required: false
  mode:
    variable: gpu_maintenance_mode
    question_name: Mode
    question_description: >-
      safe waits until a node is idle. drain cordons it first, then waits for its jobs. immediate ends its jobs.
    type: multiplechoice
    choices: [safe, drain, immediate]
    required: false
  reason:
    variable: gpu_maintenance_reason
    question_name: Reason
    question_description: One line for whoever finds a node out of service.
    type: text
    required: false
  wait:
    variable: gpu_maintenance_wait
    question_name: Seconds to wait for busy nodes
    question_description: What is unfinished by then is left to reconcile.yml.
    type: text
    required: false
  action:
    variable: baremetal_gpu_action
    question_name: Action
    question_description: What to do to these hosts, or to their pools.
    type: multiplechoice
    choices: [pause, resume, abort, cancel, park, release, repair, accept_hardware, retire, take_over, delete_pool]
    required: true
  level:
    variable: gpu_verify_level
    question_name: Level
    question_description: quick takes seconds, standard about two minutes, and burn-in as long as gpu_verify_duration.
    type: multiplechoice
    choices: [quick, standard, burn-in]
    required: false
  # AWX lets a schedule pass only the variables that its template's survey asks for.
  repair:
    variable: gpu_maintenance_repair
    question_name: Repair
    question_description: Whether to quarantine sick nodes and repair them.
    type: multiplechoice
    choices: ["false", "true"]
    required: false
  folder:
    variable: gpu_health_report_dir
    question_name: Folder
    question_description: Where the archives go. It must be mounted into the job, whose own files are removed when it ends.
    type: text
    required: false
  fail_on:
    variable: gpu_health_fail_on
    question_name: Fail on
    question_description: The mildest finding that counts against a host.
    type: multiplechoice
    choices: [fatal, warning, never]
    required: false
