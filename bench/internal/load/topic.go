package load

import (
	"context"
	"fmt"
)

const (
	codeCreateTopic = 17
	codeMaxOffset   = 30
	codeRoute       = 105

	// brokerName is Gantry's default, and Apache's in its sample broker.conf.
	brokerName = "broker-a"
)

// Topic is a topic on one broker.
type Topic struct {
	Broker string // host:port
	Name   string
	Queues int
}

// Create makes the topic, as mqadmin's updateTopic does.
func (t Topic) Create(ctx context.Context) error {
	c, err := dial(ctx, t.Broker)
	if err != nil {
		return err
	}
	defer c.close()
	fields := fmt.Appendf(nil, `{"topic":%q,"defaultTopic":"TBW102","readQueueNums":"%d","writeQueueNums":"%[2]d",`+
		`"perm":"6","topicFilterType":"SINGLE_TAG","topicSysFlag":"0","order":"false"}`, t.Name, t.Queues)
	if _, err := c.call(codeCreateTopic, fields, nil); err != nil {
		return fmt.Errorf("create topic %s: %w", t.Name, err)
	}
	return nil
}

// Ends returns the offset after each queue's last readable message.
func (t Topic) Ends(ctx context.Context) ([]int64, error) {
	c, err := dial(ctx, t.Broker)
	if err != nil {
		return nil, err
	}
	defer c.close()
	ends := make([]int64, t.Queues)
	for queue := range ends {
		fields := fmt.Appendf(nil, `{"queueId":"%d","bname":%q,"topic":%q}`, queue, brokerName, t.Name)
		r, err := c.call(codeMaxOffset, fields, nil)
		if err != nil {
			return nil, fmt.Errorf("find the end of %s queue %d: %w", t.Name, queue, err)
		}
		var ok bool
		if ends[queue], ok = r.number(`"offset":"`); !ok {
			return nil, fmt.Errorf("find the end of %s queue %d: no offset in %s", t.Name, queue, r.header)
		}
	}
	return ends, nil
}

// CheckRoute returns nil if the name server at addr has a route for topic.
func CheckRoute(ctx context.Context, addr, topic string) error {
	c, err := dial(ctx, addr)
	if err != nil {
		return err
	}
	defer c.close()
	_, err = c.call(codeRoute, fmt.Appendf(nil, `{"topic":%q}`, topic), nil)
	return err
}
