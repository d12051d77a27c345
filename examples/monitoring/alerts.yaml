# Prometheus alert rules for Gantry. They expect every node to be a target of the job "gantry".
groups:
  - name: gantry-nodes
    rules:
      - alert: GantryNodeDown
        expr: up{job="gantry"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "See gantry cluster status on another node."

      - alert: GantryNotReady
        expr: gantry_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Sends to {{ $labels.node_id }} through {{ $labels.instance }} fail"
          description: "GET /readyz on that node gives the reason."

      - alert: GantryCatalogHasNoLeader
        expr: max by (cluster) (gantry_has_leader{raft_group="catalog"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Topics and groups of {{ $labels.cluster }} cannot be changed"
          description: "Most of the catalog's voters are down or cut off. Brokers that have a leader still take messages."

      - alert: GantryNodeDamaged
        expr: gantry_damaged == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has damage in its files that it cannot repair"
          description: "gantry cluster status names the file, and what is in the way of a repair."

      - alert: GantryDataLost
        expr: increase(gantry_losses_total[1d]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has set damaged data aside"
          description: "gantry cluster status says what was lost."

      - alert: GantryDiskNeedsRepairs
        expr: increase(gantry_repairs_total[7d]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps repairing its files"
          description: "Its disk may be failing. Replace it."

      - alert: GantryReplicaLost
        expr: gantry_replica_live == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.node_id }} does not hear from {{ $labels.address }}"
          description: "Start that node, or replace it. Losing another may stop the broker."

      - alert: GantryReplicaBehind
        expr: gantry_replica_lag_entries > 1000 and gantry_replica_live == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.address }} lacks {{ $value | humanize }} entries of {{ $labels.node_id }}"
          description: "Its disk or its network is slower than the other replicas'."

      - alert: GantryDiskNearlyFull
        expr: clamp_min(gantry_disk_free_bytes - gantry_disk_reserve_bytes, 0) / (gantry_disk_free_bytes + rocketmq_storage_size_bytes) < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left for messages"
          description: "Add space, shorten a topic's retention or set a size cap with gantry retention set. Unexpired messages are not dropped to make room."

      - alert: GantryDiskFilling
        expr: predict_linear(gantry_disk_free_bytes[1h], 4 * 3600) < gantry_disk_reserve_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "At this rate {{ $labels.instance }} refuses sends within 4 hours"
          description: "Add space, shorten a topic's retention or set a size cap with gantry retention set."

  - name: gantry-retention
    rules:
      - alert: GantryMessagesExpiredUnread
        expr: sum by (cluster, consumer_group, topic) (gantry_expired_unread_messages) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} messages of {{ $labels.topic }} expired before {{ $labels.consumer_group }} read them"
          description: "Start its consumers or lengthen the retention, and clear this with gantry group acknowledge. Delete the group if it is no longer used."

      - alert: GantryExpiryPaused
        expr: gantry_expiry_paused_seconds > 0
        labels: {severity: warning}
        annotations:
          summary: "Overdue messages of {{ $labels.node_id }} expire in {{ $value | humanizeDuration }}"
          description: "There was a restore, an outage or a jump of the clock. Check the clock, and let consumers catch up. gantry retention resume --dry-run shows what will go."

      - alert: GantryRetentionNotSet
        expr: max by (cluster) (gantry_retention_seconds) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has no default retention, so its disks fill"
          description: "Finish the upgrade, or choose one with gantry retention set."

      - alert: GantryRetentionFlagIgnored
        expr: gantry_retention_flags_ignored > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The retention that {{ $labels.instance }} was started with is not the cluster's"
          description: "gantry retention show names the flag. Remove it, or put it in force with gantry retention set."

  - name: gantry-producers
    rules:
      - alert: GantrySendsRefused
        expr: sum by (cluster, node_id, reason) (rate(gantry_refused_sends_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node_id }} keeps refusing sends ({{ $labels.reason }})"
          description: "The producers' errors give the cause, and gantry audit lists the topics that were refused."

      - alert: GantryCommitsSlow
        expr: histogram_quantile(0.99, sum by (cluster, node_id, le) (rate(gantry_commit_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One write in 100 takes {{ $labels.node_id }} over {{ $value | humanizeDuration }}"
          description: "Look at the disks of its replicas, and at the network between them."

  - name: gantry-groups
    rules:
      - alert: GantryGroupLagging
        expr: |
          max by (cluster, consumer_group) (rocketmq_consumer_lag_latency_milliseconds) / 1000 > 300
            and sum by (cluster, consumer_group) (rocketmq_consumer_connections) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} is {{ $value | humanizeDuration }} behind"
          description: "gantry group describe shows which queues lag, and why any is held."

      - alert: GantryGroupOffline
        expr: |
          sum by (cluster, consumer_group) (delta(rocketmq_consumer_lag_messages[15m])) > 0
            unless sum by (cluster, consumer_group) (rocketmq_consumer_connections) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} has no members, and its lag grows"
          description: "Start its consumers, or delete the group if it is no longer used."

      - alert: GantryQueuesHeld
        expr: sum by (cluster, consumer_group) (gantry_held_queues) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} queues of {{ $labels.consumer_group }} are held"
          description: "gantry group describe says what each is waiting for."

      - alert: GantryGroupMisconfigured
        expr: max by (cluster, consumer_group, kind) (gantry_group_problems{kind!="idle-members", kind!="expired-unread"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} has a problem: {{ $labels.kind }}"
          description: "gantry group describe names the members. One that a rolling deploy causes passes by itself."

      - alert: GantryDeadLetters
        expr: sum by (cluster, consumer_group) (increase(rocketmq_send_to_dlq_messages_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer_group }} has given up on messages"
          description: "Read them with gantry dlq list, and send them again with gantry dlq resend."
