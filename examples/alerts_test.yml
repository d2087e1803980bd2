---
# promtool test rules examples/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: Only a running rollout that does not move is stuck
    interval: 5m
    input_series:
      - {series: 'baremetal_gpu_pool_rollout_progress_timestamp_seconds{pool="stuck"}', values: 0x300}
      - {series: 'baremetal_gpu_pool_rollout_info{pool="stuck",state="running"}', values: 1x300}
      - {series: 'baremetal_gpu_pool_rollout_progress_timestamp_seconds{pool="moving"}', values: 0+300x300}
      - {series: 'baremetal_gpu_pool_rollout_info{pool="moving",state="running"}', values: 1x300}
      - {series: 'baremetal_gpu_pool_rollout_progress_timestamp_seconds{pool="failed"}', values: 0x300}
      - {series: 'baremetal_gpu_pool_rollout_info{pool="failed",state="stopped"}', values: 1x300}
    alert_rule_test:
      - {eval_time: 23h, alertname: GpuRolloutStuck, exp_alerts: []}
      - eval_time: 25h
        alertname: GpuRolloutStuck
        exp_alerts:
          - exp_labels: {pool: stuck, severity: warning}
            exp_annotations:
              summary: The rollout of pool stuck has not moved for a day. status.yml says what it waits for.
      - eval_time: 5m
        alertname: GpuRolloutStopped
        exp_alerts:
          - exp_labels: {pool: failed, state: stopped, severity: warning}
            exp_annotations:
              summary: A node has failed in the rollout of pool failed. status.yml names it.
  - name: A node that stays out
    interval: 5m
    input_series:
      - {series: 'baremetal_gpu_node_state{pool="a",host="gpu-07",state="parked"}', values: 1x12}
      - {series: 'baremetal_gpu_node_state{pool="a",host="gpu-08",state="quarantined"}', values: 1x2 stale}
      - {series: 'baremetal_gpu_node_state{pool="a",host="gpu-09",state="serving"}', values: 1x12}
    alert_rule_test:
      - eval_time: 40m
        alertname: GpuNodeParked
        exp_alerts:
          - exp_labels: {pool: a, host: gpu-07, state: parked, severity: warning}
            exp_annotations:
              summary: Host gpu-07 is parked. status.yml gives the next step.
  - name: A schedule that has stopped
    interval: 5m
    input_series:
      - {series: 'baremetal_gpu_pool_reconcile_timestamp_seconds{pool="forgotten"}', values: 0x24}
      - {series: 'baremetal_gpu_pool_reconcile_timestamp_seconds{pool="tended"}', values: 0+300x24}
      - {series: baremetal_gpu_status_timestamp_seconds, values: 0+300x24}
    alert_rule_test:
      - {eval_time: 2h, alertname: GpuStatusStale, exp_alerts: []}
      - eval_time: 2h
        alertname: GpuReconcileNotRunning
        exp_alerts:
          - exp_labels: {pool: forgotten, severity: warning}
            exp_annotations:
              summary: reconcile.yml has not reached pool forgotten for more than an hour.
      - eval_time: 3h
        alertname: GpuStatusStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: status.yml has not run for more than an hour, so the other alerts know nothing new.
