package meta

import (
	"time"

	"github.com/gantrymq/gantry/internal/message"
)

const (
	// MaxQueues bounds a topic's queues on one broker.
	MaxQueues = 16384
	// DefaultQueues is a new topic's count on each broker, unless another is asked for.
	DefaultQueues = 8
	// MaxLabels is the most labels that a topic can have.
	MaxLabels = 32
	// Forever is the retention that Kafka spells as -1.
	Forever = 100 * 365 * 24 * time.Hour
)

// A Topic is a row of the catalog; its JSON and its numbers (see package rowformat) are part of the disk format.
type Topic struct {
	// ID is the revision that created the topic, so it is never used again.
	ID          message.TopicID   `json:"id" row:"1"`
	Name        string            `json:"name" row:"2"`
	Revision    uint64            `json:"revision" row:"3"` // of the last change
	System      bool              `json:"system,omitempty" row:"4"`
	Placements  []Placement       `json:"placements" row:"5,shared"` // sorted by broker; never empty
	Ordered     bool              `json:"ordered,omitempty" row:"6"`
	Retention   time.Duration     `json:"retention,omitempty" row:"7"` // 0 is the cluster's
	Owner       string            `json:"owner,omitempty" row:"8,shared"`
	Description string            `json:"description,omitempty" row:"9"`
	Labels      map[string]string `json:"labels,omitempty" row:"10,shared"`
	// Attributes has the attributes that have no field of their own; see [Topic.AllAttributes].
	Attributes map[string]string `json:"attributes,omitempty" row:"11,shared"`
	// Kafka is set once Kafka clients have used it.
	Kafka bool `json:"kafka,omitempty" row:"12"`
	// Numbering maps partitions to queues. If it is nil, partitions follow the order of the placements.
	Numbering []PartitionRange `json:"numbering,omitempty" row:"13"`
	// Replicas and Configs are what a Kafka client asked for. They are checked and shown, and change nothing.
	Replicas int32             `json:"replicas,omitempty" row:"14"`
	Configs  map[string]string `json:"configs,omitempty" row:"15,shared"`
	// SysFlag and MultiTag mean nothing to Gantry; mqadmin sets and shows them.
	SysFlag   int32     `json:"sysFlag,omitempty" row:"16"`
	MultiTag  bool      `json:"multiTag,omitempty" row:"17"`
	CreatedAt time.Time `json:"createdAt" row:"18"`
	CreatedBy Origin    `json:"createdBy" row:"19,shared"`
	// LikelyTypoOf names the topic whose name was one edit away when a send
	// created it. Any deliberate update clears it.
	LikelyTypoOf string `json:"likelyTypoOf,omitempty" row:"20"`
}

// KeepsOrder reports whether the topic is declared to be ordered.
func (t *Topic) KeepsOrder() bool { return t.Ordered || t.Attributes["message.type"] == "FIFO" }
