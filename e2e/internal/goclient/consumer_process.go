package goclient

import (
	"context"
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	. "github.com/gantrymq/gantry/internal/simtest/harness"
)

// consumerVariable makes the test binary a consumer. It holds a consumerJob as JSON.
const consumerVariable = "GANTRY_E2E_CONSUMER"

type consumerJob struct {
	Subscription
	NamesrvAddr, Instance string
	Credentials           primitive.Credentials
}

// runConsumer speaks JSON with its [Consumer]. It writes an empty delivery once it has
// started, and then each message, for which it reads whether that was consumed.
// When its input ends, it shuts down.
func runConsumer(encoded string) error {
	var job consumerJob
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return err
	}
	var turn sync.Mutex // held from a delivery to its verdict
	output, verdicts := json.NewEncoder(os.Stdout), make(chan bool)
	deliver := func(m *primitive.MessageExt) consumer.ConsumeResult {
		turn.Lock()
		defer turn.Unlock()
		if output.Encode(Delivery{m.Queue.QueueId, m.Body, m.Topic, m.ReconsumeTimes}) == nil && <-verdicts {
			return consumer.ConsumeSuccess
		}
		if job.Orderly {
			return consumer.SuspendCurrentQueueAMoment
		}
		return consumer.ConsumeRetryLater
	}

	start := job.startPush
	if job.Polls {
		start = job.startPull
	}
	turn.Lock()
	c, err := start(deliver)
	if err != nil {
		return err
	}
	if job.CommitsOften {
		go commitOften(c)
	}
	if err := output.Encode(Delivery{}); err != nil {
		return err
	}
	turn.Unlock()

	for input, consumed := json.NewDecoder(os.Stdin), false; input.Decode(&consumed) == nil; {
		verdicts <- consumed
	}
	return c.Shutdown()
}

// A client is a push consumer or a pull consumer that has started.
type client interface {
	PersistConsumerOffset() error
	Shutdown() error
}

// commitOften makes the call that the client's own timer makes, until the client is shut down.
func commitOften(c client) {
	for c.PersistConsumerOffset() == nil {
		time.Sleep(100 * time.Millisecond)
	}
}

var fromWhere = map[StartPosition]consumer.ConsumeFromWhere{
	FromLast:      consumer.ConsumeFromLastOffset,
	FromFirst:     consumer.ConsumeFromFirstOffset,
	FromTimestamp: consumer.ConsumeFromTimestamp,
}

func (j *consumerJob) options() []consumer.Option {
	model := consumer.Clustering
	if j.Broadcast {
		model = consumer.BroadCasting
	}
	options := []consumer.Option{
		consumer.WithNameServer([]string{j.NamesrvAddr}), consumer.WithInstance(j.Instance), consumer.WithGroupName(j.Group),
		consumer.WithConsumerModel(model), consumer.WithConsumerOrder(j.Orderly),
		consumer.WithConsumeFromWhere(fromWhere[j.From]), consumer.WithConsumeTimestamp(j.FromTime), consumer.WithNamespace(j.Namespace),
		consumer.WithTls(j.TLS),
		consumer.WithCredentials(j.Credentials),
	}
	if j.MaxRetries != 0 {
		options = append(options, consumer.WithMaxReconsumeTimes(j.MaxRetries))
	}
	if j.Traced {
		options = append(options, consumer.WithTrace(&primitive.TraceConfig{NamesrvAddrs: []string{j.NamesrvAddr}, GroupName: j.Group}))
	}
	return options
}

func (j *consumerJob) selector() consumer.MessageSelector {
	if j.SQL != "" {
		return consumer.MessageSelector{Type: consumer.SQL92, Expression: j.SQL}
	}
	return consumer.MessageSelector{Type: consumer.TAG, Expression: j.Tags}
}

func (j *consumerJob) startPush(deliver func(*primitive.MessageExt) consumer.ConsumeResult) (client, error) {
	c, err := consumer.NewPushConsumer(j.options()...)
	if err != nil {
		return nil, err
	}
	err = c.Subscribe(j.Topic, j.selector(), func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		return deliver(batch[0]), nil // a batch is one message by default
	})
	if err != nil {
		return nil, err
	}
	return c, c.Start()
}

func (j *consumerJob) startPull(deliver func(*primitive.MessageExt) consumer.ConsumeResult) (client, error) {
	c, err := consumer.NewPullConsumer(j.options()...)
	if err != nil {
		return nil, err
	}
	if err := c.Subscribe(j.Topic, j.selector()); err != nil {
		return nil, err
	}
	go func() { // until the process exits
		for ctx := context.Background(); ; {
			if batch, err := c.Poll(ctx, Timeout); err == nil {
				result := consumer.ConsumeSuccess
				for _, m := range batch.GetMsgList() {
					result = max(result, deliver(m))
				}
				c.ACK(ctx, batch, result)
			}
		}
	}()
	return c, c.Start()
}
