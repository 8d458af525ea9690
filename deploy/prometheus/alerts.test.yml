# promtool test rules alerts.test.yml
# In each test the queue `bad` should fire, and those beside it should stay quiet.
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: age, against a target of 30 minutes or the usual 15
    interval: 30s
    input_series:
      - { series: 'leaseq_oldest_message_age_seconds{queue="bad"}', values: 0+30x80 }
      - { series: 'leaseq_oldest_message_age_seconds{queue="falling"}', values: 1790-5x80 }
      - { series: 'leaseq_oldest_message_age_seconds{queue="untargeted"}', values: 0+30x80 }
      - { series: 'leaseq_oldest_message_age_seconds{queue="bad.dlq"}', values: 0+300x80 }
      - { series: 'leaseq_queue_age_target_seconds{queue="bad"}', values: 1800x80 }
      - { series: 'leaseq_queue_age_target_seconds{queue="falling"}', values: 1800x80 }
      - { series: 'leaseq_queue_is_dlq{queue="bad"}', values: 0x80 }
      - { series: 'leaseq_queue_is_dlq{queue="falling"}', values: 0x80 }
      - { series: 'leaseq_queue_is_dlq{queue="untargeted"}', values: 0x80 }
      - { series: 'leaseq_queue_is_dlq{queue="bad.dlq"}', values: 1x80 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x80 }
      - { series: 'leaseq_queue_info{queue="falling",owner="mail"}', values: 1x80 }
      - { series: 'leaseq_queue_info{queue="untargeted"}', values: 1x80 }
      - { series: 'leaseq_queue_info{queue="bad.dlq",owner="mail"}', values: 1x80 }
      - &up { series: 'up{job="leaseq"}', values: 1x300 }
    promql_expr_test:
      - { eval_time: 9m, expr: ALERTS, exp_samples: [] }
      - eval_time: 12m
        expr: &firing count by (alertname, queue, owner) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="LeaseqAgeNearTarget",queue="untargeted"}', value: 1 }
      - eval_time: 22m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqAgeNearTarget",queue="bad",owner="mail"}', value: 1 }
          - { labels: '{alertname="LeaseqAgeOverTarget",queue="untargeted"}', value: 1 }
      - eval_time: 31m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqAgeOverTarget",queue="bad",owner="mail"}', value: 1 }
          - { labels: '{alertname="LeaseqAgeOverTarget",queue="untargeted"}', value: 1 }

  - name: dead letters, also in a new queue, but not old ones or a redrive's target
    interval: 1m
    input_series:
      - { series: 'leaseq_messages_moved_in_total{queue="bad"}', values: 0x30 1x40 }
      - { series: 'leaseq_messages_moved_in_total{queue="new"}', values: _x30 1x40 }
      - { series: 'leaseq_messages_moved_in_total{queue="old"}', values: 7x71 }
      - { series: 'leaseq_messages_moved_in_total{queue="target"}', values: 0+1x71 }
      - { series: 'leaseq_queue_bytes{queue="new"}', values: _x30 9x40 }
      - { series: 'leaseq_queue_bytes{queue="old"}', values: 9x71 }
      - { series: 'leaseq_queue_is_dlq{queue="bad"}', values: 1x71 }
      - { series: 'leaseq_queue_is_dlq{queue="new"}', values: _x30 1x40 }
      - { series: 'leaseq_queue_is_dlq{queue="old"}', values: 1x71 }
      - { series: 'leaseq_queue_is_dlq{queue="target"}', values: 0x71 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x71 }
      - { series: 'leaseq_queue_info{queue="new"}', values: _x30 1x40 }
      - { series: 'leaseq_queue_info{queue="old"}', values: 1x71 }
      - { series: 'leaseq_queue_info{queue="target"}', values: 1x71 }
      - *up
    promql_expr_test:
      - eval_time: 33m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqDeadLetters",queue="bad",owner="mail"}', value: 1 }
          - { labels: '{alertname="LeaseqDeadLetters",queue="new"}', value: 1 }
      - { eval_time: 60m, expr: *firing, exp_samples: [] }

  - name: no workers and held messages, but not for a moment
    interval: 1m
    input_series:
      - { series: 'leaseq_queue_diagnosis{queue="bad",diagnosis="no_workers"}', values: 1x10 }
      - { series: 'leaseq_queue_diagnosis{queue="brief",diagnosis="no_workers"}', values: 1 1 stale }
      - { series: 'leaseq_queue_diagnosis{queue="brief",diagnosis="draining"}', values: _ _ 1x8 }
      - { series: 'leaseq_queue_depth{queue="bad",state="held"}', values: 3x10 }
      - { series: 'leaseq_queue_depth{queue="brief",state="held"}', values: 3 3 0x8 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x10 }
      - { series: 'leaseq_queue_info{queue="brief"}', values: 1x10 }
      - *up
    promql_expr_test:
      - { eval_time: 4m, expr: *firing, exp_samples: [] }
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqNoWorkers",queue="bad",owner="mail"}', value: 1 }
          - { labels: '{alertname="LeaseqHeldMessages",queue="bad",owner="mail"}', value: 1 }

  - name: open breakers until they close, but not for a moment, and not a pause
    interval: 30s
    input_series:
      - { series: 'leaseq_queue_breakers_open{queue="bad"}', values: 1x5 3x5 0x9 }
      - { series: 'leaseq_queue_breakers_open{queue="brief"}', values: 0 0 0 1 1 0x15 }
      - { series: 'leaseq_queue_breakers_open{queue="paused"}', values: 0x20 }
      - { series: 'leaseq_queue_groups_paused{queue="paused"}', values: 4x20 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x20 }
      - { series: 'leaseq_queue_info{queue="brief"}', values: 1x20 }
      - { series: 'leaseq_queue_info{queue="paused"}', values: 1x20 }
      - *up
    alert_rule_test:
      - eval_time: 2m
        alertname: LeaseqBreakerOpen
        exp_alerts:
          - exp_labels: { queue: bad, owner: mail, severity: warning }
            exp_annotations:
              summary: "bad holds deliveries back, since jobs keep failing: 1 breaker is open"
              runbook: docs/operations.md#leaseqbreakeropen
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqBreakerOpen",queue="bad",owner="mail"}', value: 1 }
      - { eval_time: 7m, expr: ALERTS, exp_samples: [] }

  - name: no workers behind an open breaker, but not workers that it keeps idle
    interval: 1m
    input_series:
      - { series: 'leaseq_queue_diagnosis{queue="bad",diagnosis="breaker_open"}', values: 1x10 }
      - { series: 'leaseq_queue_diagnosis{queue="idle",diagnosis="breaker_open"}', values: 1x10 }
      - { series: 'leaseq_queue_workers{queue="bad"}', values: 0x10 }
      - { series: 'leaseq_queue_workers{queue="idle"}', values: 8x10 }
      - { series: 'leaseq_queue_depth{queue="bad",state="ready"}', values: 50x10 }
      - { series: 'leaseq_queue_depth{queue="idle",state="ready"}', values: 50x10 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x10 }
      - { series: 'leaseq_queue_info{queue="idle"}', values: 1x10 }
      - *up
    promql_expr_test:
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqNoWorkers",queue="bad",owner="mail"}', value: 1 }

  - name: damaged messages, which are not dead letters, and damaged stores for an hour
    interval: 1m
    input_series:
      - { series: 'leaseq_queue_depth{queue="bad",state="held"}', values: 3x10 stale }
      - { series: 'leaseq_queue_damaged{queue="bad"}', values: 3x10 stale }
      - { series: 'leaseq_queue_damaged{queue="fine"}', values: 0x10 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x10 }
      - { series: 'leaseq_queue_info{queue="fine"}', values: 1x10 }
      - { series: 'leaseq_store_repairs_total{instance="running"}', values: 0x2 1x80 }
      - { series: 'leaseq_store_repairs_total{instance="starting"}', values: 1x80 }
      - { series: 'leaseq_store_repairs_total{instance="fine"}', values: 0x80 }
      - { series: 'leaseq_store_lost_packs{instance="lacking"}', values: 1x20 0x60 }
      - *up
    promql_expr_test:
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqDamagedMessages",queue="bad",owner="mail"}', value: 1 }
          - { labels: '{alertname="LeaseqStoreDamaged"}', value: 3 }
      - { eval_time: 70m, expr: *firing, exp_samples: [] }

  - name: a backlog that grows for hours, but not a burst or a steady one
    interval: 1m
    input_series:
      - { series: 'leaseq_queue_depth{queue="bad",state="ready"}', values: 0+10x200 }
      - { series: 'leaseq_queue_depth{queue="burst",state="ready"}', values: 0x110 0+900x89 }
      - { series: 'leaseq_queue_depth{queue="steady",state="ready"}', values: 5000x200 }
      - { series: 'leaseq_queue_is_dlq{queue="bad"}', values: 0x200 }
      - { series: 'leaseq_queue_is_dlq{queue="burst"}', values: 0x200 }
      - { series: 'leaseq_queue_is_dlq{queue="steady"}', values: 0x200 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x200 }
      - { series: 'leaseq_queue_info{queue="burst"}', values: 1x200 }
      - { series: 'leaseq_queue_info{queue="steady"}', values: 1x200 }
      - *up
    promql_expr_test:
      - { eval_time: 90m, expr: *firing, exp_samples: [] }
      - eval_time: 190m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqBacklogGrowing",queue="bad",owner="mail"}', value: 1 }

  - name: rejects and drops, but not those of the past
    interval: 1m
    input_series:
      - { series: 'leaseq_messages_rejected_total{queue="bad"}', values: 0x5 4x15 }
      - { series: 'leaseq_messages_dropped_total{queue="bad"}', values: 0x5 4x15 }
      - { series: 'leaseq_messages_expired_total{queue="bad"}', values: 0x21 }
      - { series: 'leaseq_messages_rejected_total{queue="past"}', values: 9x21 }
      - { series: 'leaseq_messages_dropped_total{queue="past"}', values: 9x21 }
      - { series: 'leaseq_messages_expired_total{queue="past"}', values: 9x21 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x21 }
      - { series: 'leaseq_queue_info{queue="past"}', values: 1x21 }
      - *up
    promql_expr_test:
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqRejecting",queue="bad",owner="mail"}', value: 1 }
          - { labels: '{alertname="LeaseqDropping",queue="bad",owner="mail"}', value: 1 }
      - { eval_time: 15m, expr: *firing, exp_samples: [] }

  - name: schedules that stop or miss, and flows that wait, but not for a moment
    interval: 1m
    input_series:
      - { series: 'leaseq_schedule_late_seconds{schedule="late",queue="bad"}', values: 0+60x20 }
      - { series: 'leaseq_schedule_ahead_of_clock{schedule="ahead",queue="bad"}', values: 0x3 1x16 }
      - { series: 'leaseq_schedule_skipped_since_sent{schedule="stuck",queue="bad"}', values: 0+1x20 }
      - { series: 'leaseq_schedule_sent_total{schedule="stuck",queue="bad"}', values: 7x20 }
      - { series: 'leaseq_schedule_skipped_since_sent{schedule="slow",queue="fine"}', values: 4x20 }
      - { series: 'leaseq_schedule_sent_total{schedule="slow",queue="fine"}', values: 0+1x20 }
      - { series: 'leaseq_schedule_skipped_total{schedule="late",queue="bad",cause="missed"}', values: 0x9 1x10 }
      - { series: 'leaseq_schedule_skipped_total{schedule="slow",queue="fine",cause="overlap"}', values: 0+4x20 }
      - { series: 'leaseq_flows_waiting_for_dead_letters{queue="bad"}', values: 1x20 }
      - { series: 'leaseq_flows_closing{queue="bad"}', values: 0x20 }
      - { series: 'leaseq_flows_waiting_for_dead_letters{queue="fine"}', values: 1x5 0x14 }
      - { series: 'leaseq_flows_closing{queue="fine"}', values: 0x20 }
      - { series: 'leaseq_queue_info{queue="bad",owner="mail"}', values: 1x20 }
      - { series: 'leaseq_queue_info{queue="fine"}', values: 1x20 }
      - *up
    promql_expr_test:
      - { eval_time: 2m, expr: *firing, exp_samples: [] }
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqScheduleNotSending",queue="bad",owner="mail"}', value: 3 }
          - { labels: '{alertname="LeaseqScheduleMissed",queue="bad",owner="mail"}', value: 1 }
          - { labels: '{alertname="LeaseqFlowWaiting",queue="bad",owner="mail"}', value: 1 }

  - name: the disk and the broker
    interval: 1m
    input_series:
      - { series: 'leaseq_disk_free_bytes{instance="small"}', values: 500000000x30 }
      - { series: 'leaseq_disk_free_bytes{instance="filling"}', values: 90000000000-500000000x30 }
      - { series: 'leaseq_disk_free_bytes{instance="fine"}', values: 90000000000-1000000x30 }
      - { series: 'leaseq_storage_full{instance="small"}', values: 0x10 1x20 }
      - { series: 'leaseq_storage_full{instance="fine"}', values: 0x30 }
      - { series: 'up{job="leaseq",instance="gone"}', values: 1x10 0x20 }
      - { series: 'up{job="leaseq",instance="fine"}', values: 1x30 }
    promql_expr_test:
      - { eval_time: 5m, expr: *firing, exp_samples: [] }
      - eval_time: 20m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="LeaseqDiskLow",instance="small"}', value: 1 }
          - { labels: '{alertname="LeaseqDiskLow",instance="filling"}', value: 1 }
          - { labels: '{alertname="LeaseqStorageFull",instance="small"}', value: 1 }
          - { labels: '{alertname="LeaseqDown",instance="gone"}', value: 1 }

  - name: a cluster, in which node 1 is well, 2 is silent, 3 lags and 4 never gets its vote
    interval: 1m
    input_series:
      - { series: 'leaseq_cluster_quorum{instance="a"}', values: 1x20 0x20 }
      - { series: 'leaseq_cluster_quorum{instance="b"}', values: 0x41 }
      - { series: 'leaseq_cluster_term{instance="a"}', values: 1x20 2+1x20 }
      - { series: 'leaseq_cluster_node_up{node="1",role="follower"}', values: 1x20 stale }
      - { series: 'leaseq_cluster_node_up{node="2",role="follower"}', values: 0x20 stale }
      - { series: 'leaseq_cluster_node_up{node="3",role="follower"}', values: 1x20 stale }
      - { series: 'leaseq_cluster_node_up{node="4",role="learner"}', values: 1x20 stale }
      - { series: 'leaseq_cluster_node_lag_commits{node="1",role="follower"}', values: 3x20 }
      - { series: 'leaseq_cluster_node_lag_commits{node="2",role="follower"}', values: 9000x20 }
      - { series: 'leaseq_cluster_node_lag_commits{node="3",role="follower"}', values: 9000x20 }
      - *up
    promql_expr_test:
      - eval_time: 20m
        expr: &of_nodes count by (alertname, node) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="LeaseqNodeMissing",node="2"}', value: 1 }
          - { labels: '{alertname="LeaseqNodeBehind",node="3"}', value: 1 }
          - { labels: '{alertname="LeaseqNodeBehind",node="4"}', value: 1 }
      - eval_time: 40m
        expr: *of_nodes
        exp_samples:
          - { labels: '{alertname="LeaseqNoQuorum"}', value: 1 }
          - { labels: '{alertname="LeaseqLeaderFlapping"}', value: 1 }

  - name: old dead letters are not new for having a new leader
    interval: 1m
    input_series:
      - { series: 'leaseq_messages_moved_in_total{queue="old",instance="a"}', values: 7x30 stale }
      - { series: 'leaseq_messages_moved_in_total{queue="old",instance="b"}', values: _x31 7x10 }
      - { series: 'leaseq_queue_bytes{queue="old",instance="b"}', values: _x31 9x10 }
      - { series: 'leaseq_queue_is_dlq{queue="old",instance="b"}', values: _x31 1x10 }
      - { series: 'leaseq_queue_info{queue="old",instance="b"}', values: _x31 1x10 }
      - *up
    promql_expr_test:
      - { eval_time: 35m, expr: ALERTS, exp_samples: [] }

  - name: alerts go on through a failover, and see the dead letters that came during it
    interval: 30s
    input_series:
      - { series: 'leaseq_queue_depth{queue="bad",state="ready",instance="a"}', values: 0+5x379 stale }
      - { series: 'leaseq_queue_depth{queue="bad",state="ready",instance="b"}', values: _x381 1905+5x40 }
      - { series: 'leaseq_queue_is_dlq{queue="bad",instance="a"}', values: 0x379 stale }
      - { series: 'leaseq_queue_is_dlq{queue="bad",instance="b"}', values: _x381 0x40 }
      - { series: 'leaseq_queue_info{queue="bad",instance="a"}', values: 1x379 stale }
      - { series: 'leaseq_queue_info{queue="bad",instance="b"}', values: _x381 1x40 }
      - { series: 'leaseq_messages_moved_in_total{queue="dlq",instance="a"}', values: 7x379 stale }
      - { series: 'leaseq_messages_moved_in_total{queue="dlq",instance="b"}', values: _x381 9x40 }
      - { series: 'leaseq_queue_is_dlq{queue="dlq",instance="b"}', values: _x381 1x40 }
      - { series: 'leaseq_queue_info{queue="dlq",instance="b"}', values: _x381 1x40 }
      - { series: 'up{job="leaseq"}', values: 1x420 }
    promql_expr_test:
      - eval_time: 190m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqBacklogGrowing",queue="bad"}', value: 1 }
      - eval_time: 195m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="LeaseqBacklogGrowing",queue="bad"}', value: 1 }
          - { labels: '{alertname="LeaseqDeadLetters",queue="dlq"}', value: 1 }
