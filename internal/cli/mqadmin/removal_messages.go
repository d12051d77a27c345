package mqadmin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/admin/manifest"
	"github.com/gantrymq/gantry/internal/meta"
)

// Where Apache's broker keeps the messages that are in no queue of their topic yet.
const (
	delayTopic   = "SCHEDULE_TOPIC_XXXX" // a queue for each level
	halfTopic    = "RMQ_SYS_TRANS_HALF_TOPIC"
	halfChecker  = "CID_RMQ_SYS_TRANS" // the group whose offset is how far half messages are settled
	revivePrefix = "rmq_sys_REVIVE_LOG_"
)

// uncounted are the switches under which a broker keeps messages where no request counts them.
var uncounted = []struct{ key, subject, what string }{
	{"enableLmq", meta.LightPrefix, "what is unread in light queues"},
	{"timerRocksDBEnable", "rmq_sys_wheel_timer", "which delayed messages wait in RocksDB"},
	{"transRocksDBEnable", halfTopic, "which half messages wait in RocksDB"},
}

// after counts a queue's messages from an offset on.
func (q offsets) after(offset int64) int64 { return max(0, q.Max-max(q.Min, offset)) }

// checkDelayed looks for delayed messages, both those with a delay level and those in RocketMQ 5's timer wheel.
func (s *removalCheck) checkDelayed(ctx context.Context) {
	settings, err := s.settings(ctx, s.address)
	if s.succeeded(err, "the broker's settings") {
		for _, u := range uncounted {
			if settings[u.key] == "true" {
				s.add(Obstacle{Kind: kindUnknown, Topic: u.subject, Fix: "make sure of it yourself, then add --ignore " + u.subject},
					"cannot find out %s (%s is on)", u.what, u.key)
			}
		}
	}
	const stockLevels = 18
	delivered, err := s.delayOffsets(ctx, s.address)
	var waiting int64
	for level := 1; err == nil && level <= max(stockLevels, len(strings.Fields(settings["messageDelayLevel"]))); level++ {
		var q offsets
		q, err = s.bounds(ctx, s.address, delayTopic, level-1)
		waiting += q.after(delivered[level])
	}
	if s.succeeded(err, "how many messages wait for a delay level") && waiting > 0 {
		s.add(Obstacle{Kind: kindDelayed, Count: waiting}, "messages and retries that wait for their delay level")
	}

	f, err := s.runtimeStats(ctx, s.address)
	if !s.succeeded(err, "the broker's figures") {
		return
	}
	if behind, err := f.integer("dispatchBehindBytes"); s.succeeded(err, "whether the queues show every message") && behind > 0 {
		s.add(Obstacle{Kind: kindWrites}, "%d bytes of the log are in no queue yet", behind)
	}
	if strings.HasPrefix(f["brokerVersionDesc"], "V4_") { // RocketMQ 4 has no timer wheel
		return
	}
	inWheel, wheelErr := f.integer("timerCongestNum")
	beforeWheel, err := f.integer("timerOffsetBehind")
	if timers := max(inWheel, 0) + max(beforeWheel, 0); s.succeeded(cmp.Or(wheelErr, err), "how many delayed messages wait") && timers > 0 {
		s.add(Obstacle{Kind: kindTimers, Count: timers}, "messages that wait for their time")
	}
}

func (s *removalCheck) checkHalfMessages(ctx context.Context, all groupOffsets) {
	q, err := s.bounds(ctx, s.address, halfTopic, 0)
	if open := q.after(all[halfTopic][halfChecker][0]); s.succeeded(err, "how many transactions are open") && open > 0 {
		s.add(Obstacle{Kind: kindTransactions, Count: open}, "half messages that are undecided, or were decided since the broker's last check")
	}
}

func (s *removalCheck) usersTopic(topic string) bool {
	return manifest.UsersTopic(topic, s.cluster, s.name)
}

// checkUnread counts what each of a topic's groups has yet to read.
func (s *removalCheck) checkUnread(ctx context.Context, topic string, byGroup map[string]map[int]int64) {
	o := Obstacle{Kind: kindUnread, Topic: topic}
	switch {
	case meta.KindOf(topic) == meta.RetryTopic:
		o.Kind = kindRetries
	case meta.KindOf(topic) == meta.DeadLetterTopic:
		o.Kind = kindDeadLetters
	case topic == meta.UndecidedTopic:
		o.Kind = kindTransactions
	case strings.HasPrefix(topic, revivePrefix):
		o.Kind = kindUnknown
	case !s.usersTopic(topic):
		return
	}
	stats, err := s.topicStats(ctx, s.address, topic)
	unread := func(group string) (n int64) {
		for q, bounds := range stats.Offsets {
			offset := byGroup[group][q.ID]
			if offset > bounds.Max { // left from an earlier topic of the same name, so it says nothing
				offset = 0
			}
			n += bounds.after(offset)
		}
		return n
	}
	if !s.succeeded(err, "what is in %s", topic) || unread("") == 0 {
		return
	}
	if o.Kind == kindUnknown {
		o.Fix = "move them to push or pull, which Gantry serves, then add --ignore " + topic
		s.add(o, "cannot find out what pop consumers have yet to acknowledge")
		return
	}
	// These are the groups that are online, which may have committed nothing.
	groups, err := s.groupsReading(ctx, s.address, topic)
	s.succeeded(err, "who reads %s", topic)
	groups = slices.AppendSeq(groups, maps.Keys(byGroup))
	if owner, isRetry := strings.CutPrefix(topic, meta.RetryPrefix); isRetry {
		groups = append(groups, owner)
	}
	slices.Sort(groups)
	groups = slices.DeleteFunc(slices.Compact(groups), func(g string) bool { return !manifest.UsersGroup(g) })
	if len(groups) == 0 {
		o.Count, o.Fix = unread(""), "consume them, or give them up with --ignore "+topic
		s.add(o, "messages in %s, which no group reads", topic)
		return
	}
	for _, o.Group = range groups {
		o.Count = unread(o.Group)
		if o.Count == 0 {
			continue
		}
		switch model, err := s.messageModel(ctx, s.address, o.Group); {
		case !s.succeeded(err, "whether %s is online", o.Group):
		case model == "BROADCASTING":
			s.add(Obstacle{Kind: kindUnknown, Topic: topic, Group: o.Group, Fix: "make sure of it yourself, then add --ignore " + o.Group},
				"cannot find out how far %s has read %s: broadcasting consumers keep their own offsets", o.Group, topic)
		case model == "":
			offline := o
			offline.Fix = "start a consumer, or give them up with --ignore " + o.Group
			s.add(offline, "messages in %s that %s, which is offline, has not read", topic, o.Group)
		default:
			s.add(o, "messages in %s that %s has not read", topic, o.Group)
		}
	}
}
