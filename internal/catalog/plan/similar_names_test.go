package plan

import (
	"slices"
	"testing"

	"github.com/gantrymq/gantry/internal/meta"
)

func indexOf(topics ...*meta.Topic) *NameIndex {
	index := new(NameIndex)
	for _, t := range topics {
		index.Set(t.Name, t)
	}
	return index
}

func TestNameOneEditAwayIsSimilar(t *testing.T) {
	for typed, meant := range map[string]string{
		"order_topc":    "order_topic",
		"order_topicc":  "order_topic",
		"order_topik":   "order_topic",
		"ordre_topic":   "order_topic",
		"Order-Topic":   "order_topic",
		"OrderTopic":    "order_topic",
		"ordertopic":    "order_topic",
		"orders_topic":  "order_topic",
		"0rder_topic":   "order_topic",
		"order":         "orders",
		"stroe_10001":   "store_10001",
		"store-10001":   "store_10001",
		"ordres_eu":     "orders_eu",
		"ORDERS_EU":     "orders_eu",
		"paymentResult": "paymentResults",
		"Log":           "log",
	} {
		if got := indexOf(&meta.Topic{Name: meant}).Similar(typed); len(got) == 0 || got[0] != meant {
			t.Errorf("%s is taken for %q, want %s", typed, got, meant)
		}
	}
}

func TestTopicsOfASeriesAreNotSimilar(t *testing.T) {
	for _, pair := range [][2]string{
		{"store_10001", "store_10002"},
		{"store_10012", "store_10021"},
		{"store_1", "store_10"},
		{"shard_1_12", "shard_11_2"},
		{"topic_a", "topic_b"},
		{"TopicA", "TopicB"},
		{"TOPIC_A", "TOPIC_B"},
		{"topic", "topic_a"},
		{"orders_eu", "orders_es"},
		{"eu_orders", "es_orders"},
		{"orders_eu_paid", "orders_es_paid"},
		{"order_topic", "order_topic2"},
		{"orders_v1", "orders_v2"},
		{"dev_3fa9c1", "dev_3fb9c1"},
		{"dev_3fa9c1", "dev_3f79c1"},
		{"dev_3fab9c", "dev_3fac9c"},
		{"log", "lag"},
		{"order_topic", "order_queue"},
	} {
		for i, typed := range pair {
			if got := indexOf(&meta.Topic{Name: pair[1-i]}).Similar(typed); got != nil {
				t.Errorf("%s is taken for %s", typed, got)
			}
		}
	}
}

func TestOnlyAUsersDeliberateTopicIsSuggested(t *testing.T) {
	deleted := &meta.Topic{Name: "refunds"}
	index := indexOf(&meta.Topic{Name: "TBW102", System: true}, &meta.Topic{Name: "ordre", LikelyTypoOf: "order"}, &meta.Topic{Name: "payments"}, deleted)
	index.Set(deleted.Name, nil)
	for _, typed := range []string{"tbw102", "ordres", "refund", "payments", "%payments%", "pay ments"} {
		if got := index.Similar(typed); got != nil {
			t.Errorf("%s is taken for %s", typed, got)
		}
	}
}

func TestNamesThatFoldAlikeComeAndGoOneByOne(t *testing.T) {
	index := indexOf(&meta.Topic{Name: "order_topic"}, &meta.Topic{Name: "OrderTopic"}, &meta.Topic{Name: "order-topic"})
	for _, left := range [][]string{{"order_topic", "OrderTopic", "order-topic"}, {"OrderTopic", "order-topic"}, {"order-topic"}, nil} {
		if got := index.Similar("order_topc"); !slices.Equal(got, left) {
			t.Fatalf("got %v, want %v", got, left)
		}
		if left != nil {
			index.Set(left[0], nil)
		}
	}
}
