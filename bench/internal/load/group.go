package load

import (
	"context"
	"fmt"
	"time"
)

const (
	codeQueryOffset  = 14
	codeCommitOffset = 15
	codeCreateGroup  = 200

	// groupBody is a SubscriptionGroupConfig with its defaults.
	groupBody = `{"attributes":{},"brokerId":0,"consumeBroadcastEnable":true,"consumeEnable":true,` +
		`"consumeFromMinEnable":true,"consumeMessageOrderly":false,"consumeTimeoutMinute":15,"groupName":%q,` +
		`"groupRetryPolicy":{"type":"CUSTOMIZED"},"groupSysFlag":0,"notifyConsumerIdsChangedEnable":true,` +
		`"retryMaxTimes":16,"retryQueueNums":1,"whichBrokerWhenConsumeSlowly":1}`
)

// CreateGroups makes consumer groups as [Admin.CreateTopics] makes topics.
func (a Admin) CreateGroups(ctx context.Context, names []string, limit time.Duration) (Timeline, error) {
	return a.each(ctx, len(names), limit, func(c *conn, i int) error {
		if _, err := c.call(codeCreateGroup, []byte("{}"), fmt.Appendf(nil, groupBody, names[i])); err != nil {
			return fmt.Errorf("create group %s: %w", names[i], err)
		}
		return nil
	})
}

// A Commit is a group's offset in the first queue of a topic.
type Commit struct {
	Group, Topic string
	Offset       int64
}

// fields returns the commit's request fields, with one more.
func (c Commit) fields(name string, value any) []byte {
	return fmt.Appendf(nil, `{"consumerGroup":%q,"topic":%q,"queueId":"0","bname":%q,%q:"%v"}`,
		c.Group, c.Topic, brokerName, name, value)
}

// Commit commits the offsets.
func (a Admin) Commit(ctx context.Context, commits []Commit) error {
	return a.all(ctx, len(commits), func(c *conn, i int) error {
		if _, err := c.call(codeCommitOffset, commits[i].fields("commitOffset", commits[i].Offset), nil); err != nil {
			return fmt.Errorf("commit an offset of group %s: %w", commits[i].Group, err)
		}
		return nil
	})
}

// CheckCommits returns nil if the broker has just these offsets.
func (a Admin) CheckCommits(ctx context.Context, commits []Commit) error {
	return a.all(ctx, len(commits), func(c *conn, i int) error {
		want := commits[i]
		offset, err := c.askOffset(codeQueryOffset, want.fields("setZeroIfNotFound", false))
		if err != nil {
			return fmt.Errorf("look up the offset of group %s: %w", want.Group, err)
		}
		if offset != want.Offset {
			return fmt.Errorf("group %s is at offset %d of %s, but committed %d", want.Group, offset, want.Topic, want.Offset)
		}
		return nil
	})
}
