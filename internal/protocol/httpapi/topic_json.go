package httpapi

import (
	"cmp"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/meta"
)

func topicOf(t *meta.Topic) *api.Topic {
	if t == nil {
		return nil
	}
	p := t.Placements[0]
	topic := &api.Topic{
		Name: t.Name, Kind: api.KindUser, Counts: countsOf(p.Counts()), Permission: int32(p.Perm), Ordered: t.Ordered,
		Retention: api.Duration(t.Retention), Owner: t.Owner, Description: t.Description, Labels: t.Labels, Attributes: t.Attributes,
		CreatedAt: t.CreatedAt, CreatedBy: api.Origin(t.CreatedBy), LikelyTypoOf: t.LikelyTypoOf,
		Kafka: t.Kafka, KafkaOnly: meta.KafkaOnly(t.Name), Configs: t.Configs,
	}
	switch {
	case meta.KindOf(t.Name).BelongsToGroup():
		topic.Kind = api.KindGroup
	case meta.CheckLightName(t.Name) == nil:
		topic.Kind = api.KindLight
	case t.System:
		topic.Kind = api.KindSystem
	}
	for _, p := range t.Placements {
		placed := api.Placement{Broker: p.Broker, Counts: countsOf(p.Counts()), Permission: int32(p.Perm)}
		if r := p.Resize; r != nil {
			placed.Resize = &api.Resize{
				From: countsOf(r.From), To: countsOf(r.To), Phase: string(r.Phase), Force: r.Force,
				StartedAt: r.StartedAt, StartedBy: api.Origin(r.StartedBy),
			}
		}
		topic.Placements = append(topic.Placements, placed)
		topic.Resize = cmp.Or(topic.Resize, placed.Resize)
	}
	return topic
}

func countsOf(c meta.Counts) api.Counts { return api.Counts{Queues: c.Write, ReadQueues: c.Read} }

func topicSummaryOf(t admin.TopicSummary) api.TopicSummary {
	return api.TopicSummary{Topic: *topicOf(t.Topic), Messages: t.Messages, Bytes: t.Bytes}
}

func topicDetailOf(d admin.TopicDetail) api.TopicDetail {
	detail := api.TopicDetail{
		TopicSummary: topicSummaryOf(admin.TopicSummary{Topic: d.Topic, Messages: d.Messages, Bytes: d.Bytes}),
		KeptFor:      api.Duration(d.KeptFor),
		Timers:       d.Delayed, HalfMessages: d.HalfMessages, Parents: d.Parents,
		Groups: convertAll(d.Groups, readerOf), ResizeStatus: resizeStatusOf(d.Resize), Partial: api.Partial{Warnings: d.Absent},
	}
	detail.QueueStates = convertAll(d.Queues, func(q brokerrpc.Queue) api.QueueState {
		state := api.QueueState{Broker: q.Broker, Queue: q.Index, MinOffset: q.Min, NextOffset: q.Next, LastStoredAt: timeOf(q.LastTime)}
		state.EmptyOffsets = q.Next - q.Min - q.Messages()
		if n, numbered := d.PartitionOf(q.Broker, q.Index); numbered && d.Kafka {
			state.Partition = &n
		}
		return state
	})
	return detail
}

func readerOf(b group.Backlog) api.Reader { return api.Reader(b) }

func resizeStatusOf(r *brokerrpc.ResizeStatus) *api.ResizeStatus {
	if r == nil {
		return nil
	}
	return &api.ResizeStatus{Waiting: r.Waiting, SettlesAt: r.SettlesAt.UTC(), Unread: r.Unread, HeldBy: convertAll(r.HeldBy, readerOf)}
}

func topicResultOf(in Change, r admin.Result, err error) (api.TopicResult, error) {
	if err != nil {
		return api.TopicResult{}, findingsError{err, r.Findings}
	}
	return api.TopicResult{
		Result: api.Result{Changed: r.Action != "", DryRun: in.DryRun, Warnings: r.Warnings},
		Before: topicOf(r.Before), After: topicOf(r.After),
		Findings: findingsOf(r.Findings), Dropped: r.Dropped, ResizeStatus: resizeStatusOf(r.Resize),
	}, nil
}
