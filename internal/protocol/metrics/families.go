package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// A family is a metric. Users' queries depend on its name and labels, so they must not change.
type family struct {
	name, help string
	kind       prometheus.ValueType
	labels     []string
}

var families []*family

// define adds a metric to families. It is a counter if its name ends in _total, and otherwise a gauge.
func define(name, help string, labels ...string) *family {
	f := &family{name: name, help: help, kind: prometheus.GaugeValue, labels: labels}
	if strings.HasSuffix(name, "_total") {
		f.kind = prometheus.CounterValue
	}
	families = append(families, f)
	return f
}

// These mean what they do in Apache RocketMQ 5, and are spelt as its exporter does, which appends the unit.
var (
	messagesIn = define("rocketmq_messages_in_total",
		"Messages stored, by any protocol. A delayed or half message counts when it is sent. Retries, dead letters and an idempotent "+
			"producer's repeats do not count.", "topic", "is_system")
	bytesIn     = define("rocketmq_throughput_in_total", "Bytes of the log that the stored messages took.", "topic", "is_system")
	messagesOut = define("rocketmq_messages_out_total",
		"Messages given to consumers, without retries.", "topic", "consumer_group", "is_system")
	bytesOut = define("rocketmq_throughput_out_total",
		"Bytes of the log that the messages given to consumers take.", "topic", "consumer_group", "is_system")
	deadLettersIn = define("rocketmq_send_to_dlq_messages_total", "Messages that became dead letters.", "consumer_group", "is_system")
	lagMessages   = define("rocketmq_consumer_lag_messages",
		"Messages past a group's committed offsets, before any filter, also while the group has no members.", "topic", "consumer_group", "is_retry", "is_system")
	lagAge = define("rocketmq_consumer_lag_latency_milliseconds",
		"Age of the oldest message in a group's lag.", "topic", "consumer_group", "is_retry", "is_system")
	consumers = define("rocketmq_consumer_connections",
		"Members of a group. RocketMQ's count on each broker, and Kafka's on their coordinator.", "consumer_group", "is_system")
	producers       = define("rocketmq_producer_connections", "Members of RocketMQ's producer groups.")
	topicCount      = define("rocketmq_topic_number", "Topics on the broker, with system, retry and dead-letter topics.")
	groupCount      = define("rocketmq_consumer_group_number", "The cluster's consumer groups, as this broker knows them.")
	delayedMessages = define("rocketmq_timing_messages",
		"Messages that wait for their time, including delay levels and retries. Absent at 0.", "topic")
	halfMessages   = define("rocketmq_half_messages", "Messages of transactions that are not decided. Absent at 0.", "topic")
	volumeUsedSize = define("rocketmq_storage_size_bytes", "Bytes in use on the data directory's volume, by anything.")
)

// These are Gantry's own.
var (
	ready    = define("gantry_ready", "1 if a send to this node would succeed, which is when /readyz answers 200.")
	corrupt  = define("gantry_damaged", "1 while this node has damage in its files that is not repaired.")
	repairs  = define("gantry_repairs_total", "Repairs of this node's files, in the life of its data directory.")
	losses   = define("gantry_losses_total", "Times that this node has set damaged data aside, in the life of its data directory.")
	scrubbed = define("gantry_scrub_completed_timestamp_seconds", "By when the scrub had read all of this node's files. Absent before the first pass.")
	role     = define("gantry_role",
		"1 for this node's role (leader, follower or learner) in each Raft group (broker and catalog).", "raft_group", "role")
	hasLeader   = define("gantry_has_leader", "1 if this node knows of a leader of a Raft group.", "raft_group")
	replicaLive = define("gantry_replica_live", "1 if the broker's leader hears from another replica.", "replica", "address")
	replicaLag  = define("gantry_replica_lag_entries", "Committed Raft entries that another replica lacks.", "replica", "address")
	logPosition = define("gantry_log_position_bytes",
		"How far this node has applied the broker's log. Replicas that have caught up agree.")
	logSize        = define("gantry_log_size_bytes", "Size of the broker's log files.")
	diskFree       = define("gantry_disk_free_bytes", "Bytes free on the data directory's volume.")
	diskReserve    = define("gantry_disk_reserve_bytes", "Sends are rejected when no more than this is free.")
	commitDuration = define("gantry_commit_duration_seconds",
		"Time to store a batch of messages, including queueing, sync and replication.")
	connections = define("gantry_connections",
		"Open connections of clients to the broker. The protocol is rocketmq or kafka.", "protocol")
	replyMemory    = define("gantry_reply_memory_bytes", "Memory of the replies that are being built or written.")
	replyLimit     = define("gantry_reply_memory_limit_bytes", "The limit on the memory of replies.")
	repliesWaiting = define("gantry_replies_waiting", "Replies that wait for memory.")
	slowReaders    = define("gantry_slow_readers_dropped_total", "Connections that were closed to take back the memory of replies that they did not read.")
	refusedSends   = define("gantry_refused_sends_total",
		"Sends and batches of clients that failed. The reason is disk-full, no-topic, denied, too-large or other.", "reason")
	refusedChanges = define("gantry_refused_changes_total",
		"Changes to topics, groups and the cluster that were rejected, as in the audit log.")
	topicBytes = define("gantry_topic_size_bytes",
		"Bytes that a topic's messages take in one replica's log, with its delayed and half messages. Only the leader reports it. "+
			"Absent at 0.", "topic")
	tlsExpiry = define("gantry_tls_expiry_timestamp_seconds",
		"When the TLS certificate that this node serves expires. Absent without a certificate.")
	heldQueues = define("gantry_held_queues",
		"Queues whose reader is kept waiting by a subscription conflict or a resize. Absent at 0.", "consumer_group")
	problems = define("gantry_group_problems",
		"A group's problems. The kind is subscription-conflict, different-topics, duplicate-client-id, unusable-filter, "+
			"expired-unread, subscriptions-not-stored or idle-members. Absent at 0.", "consumer_group", "kind")
	expiredUnread = define("gantry_expired_unread_messages",
		"Messages that expired before a group read them, until that is acknowledged or a week has passed with no more. Absent at 0.", "topic", "consumer_group")
	expiryPaused = define("gantry_expiry_paused_seconds",
		"What is left of the pause of expiry after a restore, an outage or a jump of the clock. The broker's leader reports it.")
	retention    = define("gantry_retention_seconds", "The cluster's default retention, or 0 while it has stored none.")
	ignoredFlags = define("gantry_retention_flags_ignored", "How many of this node's retention flags differ from the cluster's settings.")
	deadLetters  = define("gantry_dead_letters", "Dead letters that are kept, resent or not. Absent at 0.", "consumer_group")
	folded       = define("gantry_folded_series", "Label sets of a metric that are summed under (other).", "metric")
)
