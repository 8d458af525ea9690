# Each alert has an entry of the same name in docs/operations.md. An alert about a queue carries
# its `owner`, for Alertmanager to route by, and keeps firing for as long as a failover can hide the
# queue. Give each broker or cluster a job or a namespace of its own.
groups:
  - name: leaseq-queues
    rules:
      # In a cluster these series come from whichever node leads. Recorded without the node's labels,
      # they keep their history through a failover.
      - record: queue:leaseq_info
        expr: max without (instance, pod) (leaseq_queue_info)
      - record: queue:leaseq_is_dlq
        expr: max without (instance, pod) (leaseq_queue_is_dlq)
      - record: queue:leaseq_depth
        expr: max without (instance, pod) (leaseq_queue_depth)
      - record: queue:leaseq_age_seconds
        expr: max without (instance, pod) (leaseq_oldest_message_age_seconds)
      - record: queue:leaseq_moved_in_total
        expr: max without (instance, pod) (leaseq_messages_moved_in_total)
      - record: queue:leaseq_rejected_total
        expr: max without (instance, pod) (leaseq_messages_rejected_total)
      - record: queue:leaseq_lost_total
        expr: max without (instance, pod) (leaseq_messages_dropped_total + leaseq_messages_expired_total)

      # A queue without an age target is held to 15 minutes. A dead-letter queue is not.
      - record: queue:leaseq_age_target_seconds
        expr: |
          max without (instance, pod) (leaseq_queue_age_target_seconds)
            or (queue:leaseq_is_dlq == 0) + 900

      - alert: LeaseqAgeNearTarget
        expr: |
          (
            queue:leaseq_age_seconds > queue:leaseq_age_target_seconds * 2 / 3
              and queue:leaseq_age_seconds <= queue:leaseq_age_target_seconds
              and delta(queue:leaseq_age_seconds[1m]) > 0
          ) * ignoring (owner) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.queue }} is about to miss its target: its oldest message is
            {{ $value | humanizeDuration }} old, and getting older
          description: &held_back >-
            Messages that a pause, a group's limit or an open breaker holds back count too, and more
            workers would not help those. `leaseq stats {{ $labels.queue }} --groups` shows whose they are.
          runbook: docs/operations.md#leaseqageneartarget

      - alert: LeaseqAgeOverTarget
        expr: |
          (queue:leaseq_age_seconds > queue:leaseq_age_target_seconds)
            * ignoring (owner) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: page }
        annotations:
          summary: >-
            {{ $labels.queue }} has missed its target: its oldest message is
            {{ $value | humanizeDuration }} old
          description: *held_back
          runbook: docs/operations.md#leaseqageovertarget

      # The second half catches a queue that had dead letters by the time of its first scrape.
      - alert: LeaseqDeadLetters
        expr: |
          (
            (
              increase(queue:leaseq_moved_in_total[15m]) > 0
                or (
                  (queue:leaseq_moved_in_total > 0 and max without (instance, pod) (leaseq_queue_bytes) > 0)
                    unless last_over_time(queue:leaseq_moved_in_total[1h] offset 15m)
                )
            ) and queue:leaseq_is_dlq == 1
          ) * ignoring (owner) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: Messages have arrived in {{ $labels.queue }}
          runbook: docs/operations.md#leaseqdeadletters

      - alert: LeaseqBreakerOpen
        expr: |
          (max without (instance, pod) (leaseq_queue_breakers_open) > 0)
            * ignoring (owner) group_left (owner) queue:leaseq_info
        for: 1m
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ $labels.queue }} holds deliveries back, since jobs keep failing: {{ $value }}
            {{ if eq $value 1.0 }}breaker is{{ else }}breakers are{{ end }} open
          runbook: docs/operations.md#leaseqbreakeropen

      # The second half is for a diagnosis that names a breaker, which cannot close without workers.
      - alert: LeaseqNoWorkers
        expr: |
          (
            max without (instance, pod, diagnosis) (leaseq_queue_diagnosis{diagnosis="no_workers"})
              or (
                max without (instance, pod, diagnosis) (leaseq_queue_diagnosis{diagnosis="breaker_open"})
                  and max without (instance, pod) (leaseq_queue_workers) == 0
                  and max without (state) (queue:leaseq_depth{state="ready"}) > 0
              )
          ) * ignoring (owner) group_left (owner) queue:leaseq_info
        for: 5m
        keep_firing_for: 30s
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.queue }} has a backlog, and nobody receives from it"
          runbook: docs/operations.md#leaseqnoworkers

      # The troughs rise, so this is no burst.
      - alert: LeaseqBacklogGrowing
        expr: |
          (
            max without (state) (
              min_over_time(queue:leaseq_depth{state="ready"}[1h])
                > min_over_time(queue:leaseq_depth{state="ready"}[1h] offset 1h)
                > 100
              and min_over_time(queue:leaseq_depth{state="ready"}[1h] offset 1h)
                > min_over_time(queue:leaseq_depth{state="ready"}[1h] offset 2h)
            ) and queue:leaseq_is_dlq == 0
          ) * ignoring (owner) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: The backlog of {{ $labels.queue }} has been growing for hours
          description: *held_back
          runbook: docs/operations.md#leaseqbackloggrowing

      - alert: LeaseqRejecting
        expr: |
          (increase(queue:leaseq_rejected_total[5m]) > 0)
            * ignoring (owner) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} is refusing sends, of all groups or of one that is full"
          runbook: docs/operations.md#leaseqrejecting

      - alert: LeaseqDropping
        expr: |
          (increase(queue:leaseq_lost_total[5m]) > 0)
            * ignoring (owner) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} is dropping messages, as its settings allow"
          runbook: docs/operations.md#leaseqdropping

      - alert: LeaseqHeldMessages
        expr: |
          (
            (
              max without (state) (queue:leaseq_depth{state="held"})
                  - max without (instance, pod) (leaseq_queue_damaged)
                or max without (state) (queue:leaseq_depth{state="held"})
            ) > 0
          ) * ignoring (owner) group_left (owner) queue:leaseq_info
        for: 5m
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} holds {{ $value }} dead letters that have nowhere to go"
          runbook: docs/operations.md#leaseqheldmessages

      - alert: LeaseqDamagedMessages
        expr: |
          (max without (instance, pod) (leaseq_queue_damaged) > 0)
            * ignoring (owner) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.queue }} has {{ $value }} messages whose stored bytes are damaged"
          runbook: docs/operations.md#leaseqdamagedmessages

      - alert: LeaseqScheduleNotSending
        expr: |
          (
            max without (instance, pod) (leaseq_schedule_late_seconds) > 300
              or max without (instance, pod) (min_over_time(leaseq_schedule_ahead_of_clock[5m])) == 1
              or max without (instance, pod) (
                leaseq_schedule_skipped_since_sent >= 3 and increase(leaseq_schedule_sent_total[5m]) == 0
              )
          ) * ignoring (owner, schedule) group_left (owner) queue:leaseq_info
        for: 1m
        keep_firing_for: 30s
        labels: { severity: page }
        annotations:
          summary: Schedule {{ $labels.schedule }} has stopped sending to {{ $labels.queue }}
          runbook: docs/operations.md#leaseqschedulenotsending

      - alert: LeaseqScheduleMissed
        expr: |
          (max without (instance, pod, cause) (increase(leaseq_schedule_skipped_total{cause="missed"}[15m])) > 0)
            * ignoring (owner, schedule) group_left (owner) queue:leaseq_info
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: Schedule {{ $labels.schedule }} has missed a time
          runbook: docs/operations.md#leaseqschedulemissed

      - alert: LeaseqFlowWaiting
        expr: |
          (max without (instance, pod) (leaseq_flows_waiting_for_dead_letters + leaseq_flows_closing) > 0)
            * ignoring (owner) group_left (owner) queue:leaseq_info
        for: 15m
        keep_firing_for: 30s
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} flows that close into {{ $labels.queue }} wait for dead letters or for room"
          runbook: docs/operations.md#leaseqflowwaiting

  - name: leaseq-broker
    rules:
      # A repair at the start comes before the first scrape, so the last line looks for a new series.
      - alert: LeaseqStoreDamaged
        expr: |
          leaseq_store_lost_packs > 0
            or increase(leaseq_store_repairs_total[1h]) > 0
            or leaseq_store_repairs_total > 0 unless leaseq_store_repairs_total offset 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has found damage on its disk"
          runbook: docs/operations.md#leaseqstoredamaged

      - alert: LeaseqDiskLow
        expr: |
          leaseq_disk_free_bytes < 2^30
            or leaseq_disk_free_bytes and predict_linear(leaseq_disk_free_bytes[1h], 4 * 3600) < 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is running out of disk: {{ $value | humanize1024 }}B is left"
          runbook: docs/operations.md#leaseqdisklow

      - alert: LeaseqStorageFull
        expr: leaseq_storage_full == 1
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} refuses all sends, since its disk is nearly full"
          runbook: docs/operations.md#leaseqstoragefull

      - alert: LeaseqDown
        expr: up{job="leaseq"} == 0 or absent(up{job="leaseq"})
        for: 1m
        labels: { severity: page }
        annotations:
          summary: Prometheus cannot scrape the broker
          runbook: docs/operations.md#leaseqdown

  - name: leaseq-cluster
    rules:
      - alert: LeaseqNoQuorum
        expr: max by (job, namespace) (leaseq_cluster_quorum) == 0
        for: 30s
        labels: { severity: page }
        annotations:
          summary: The cluster has no leader, and takes no calls
          runbook: docs/operations.md#leaseqnoquorum

      - alert: LeaseqNodeMissing
        expr: min by (job, namespace, node) (leaseq_cluster_node_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.node }} does not answer the leader
          runbook: docs/operations.md#leaseqnodemissing

      - alert: LeaseqNodeBehind
        expr: |
          max by (job, namespace, node) (
            (leaseq_cluster_node_lag_commits > 1000 or leaseq_cluster_node_up{role="learner"})
              and leaseq_cluster_node_up == 1
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Node {{ $labels.node }} is not catching up with the leader
          runbook: docs/operations.md#leaseqnodebehind

      - alert: LeaseqLeaderFlapping
        expr: max by (job, namespace) (delta(leaseq_cluster_term[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: The cluster keeps electing new leaders
          runbook: docs/operations.md#leaseqleaderflapping
