package gantry_test

import (
	"context"
	"fmt"
	"os"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/gantrymq/gantry"
)

// An unmodified RocketMQ producer sends to an embedded node.
func ExampleStart() {
	dir, err := os.MkdirTemp("", "gantry-")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	node, err := gantry.Start(gantry.Config{DataDir: dir})
	check(err)
	defer func() { check(node.Close()) }()

	rlog.SetLogLevel("fatal")
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{node.NamesrvAddr()}))
	check(err)
	check(p.Start())
	defer func() { check(p.Shutdown()) }()

	result, err := p.SendSync(context.Background(), primitive.NewMessage("orders", []byte("hello")))
	check(err)
	fmt.Println("stored in", result.MessageQueue.Topic, "at offset", result.QueueOffset)
	// Output: stored in orders at offset 0
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
