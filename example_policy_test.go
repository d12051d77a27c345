package gantry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"github.com/gantrymq/gantry"
)

// A program decides which topics may exist, and a producer is told why its own may not.
func ExamplePolicy() {
	dir, err := os.MkdirTemp("", "gantry-")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	node, err := gantry.Start(gantry.Config{DataDir: dir, Policy: gantry.PolicyFunc(func(c gantry.Change) error {
		if c.Request.Operation == "create" && !strings.HasPrefix(c.Topic.Name, "shop_") {
			return errors.New("names start with shop_")
		}
		return nil
	})})
	check(err)
	defer func() { check(node.Close()) }()

	rlog.SetLogLevel("fatal")
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{node.NamesrvAddr()}), producer.WithInstanceName("shop"))
	check(err)
	check(p.Start())
	defer func() { check(p.Shutdown()) }()

	for _, topic := range []string{"orders", "shop_orders"} {
		_, err := p.SendSync(context.Background(), primitive.NewMessage(topic, []byte("hello")))
		fmt.Printf("%s: %v\n", topic, err)
	}
	// Output:
	// orders: CODE: 29, DESC: the policy refuses to create topic orders: names start with shop_ (rule embedded)
	// shop_orders: <nil>
}
