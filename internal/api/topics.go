package api

import "time"

// TopicPath returns the path of a topic.
func TopicPath(name string) string { return "/topics/" + escape(name) }

// The kinds of [Topic].
const (
	KindUser   = "user"
	KindSystem = "system"
	KindGroup  = "group"
	KindLight  = "light"
)

// A Topic is a topic's settings and how it came to be.
type Topic struct {
	Name string `json:"name"`
	Kind string `json:"kind" doc:"user, system, group for a retry or dead-letter topic, or light for a light queue."`
	Counts
	Permission   int32             `json:"permission" doc:"The sum of 4 (read), 2 (write) and 1 (inherit)."`
	Placements   []Placement       `json:"placements" nullable:"false" doc:"Its part on each broker. The counts and the permission above are those of the first."`
	Kafka        bool              `json:"kafka,omitempty" doc:"Kafka clients have used it."`
	KafkaOnly    bool              `json:"kafkaOnly,omitempty" doc:"RocketMQ clients cannot use its name."`
	Configs      map[string]string `json:"configs,omitempty" doc:"Those that Kafka clients have set, but for the retention."`
	Ordered      bool              `json:"ordered"`
	Retention    Duration          `json:"retention,omitempty" doc:"Absent if it is the cluster's."`
	Owner        string            `json:"owner,omitempty"`
	Description  string            `json:"description,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Attributes   map[string]string `json:"attributes,omitempty"`
	CreatedAt    time.Time         `json:"createdAt,omitzero"`
	CreatedBy    Origin            `json:"createdBy,omitzero"`
	LikelyTypoOf string            `json:"likelyTypoOf,omitempty" doc:"The topic that this one was a slip away from when a send created it."`
	Resize       *Resize           `json:"resize,omitempty" doc:"The resize that is under way, on the first broker that has one."`
}

// A Placement is a topic's queues on one broker.
type Placement struct {
	Broker string `json:"broker"`
	Counts
	Permission int32   `json:"permission"`
	Resize     *Resize `json:"resize,omitempty"`
}

// Counts is how many queues a topic has on each broker.
type Counts struct {
	Queues     int32 `json:"queues" doc:"The queues that producers write to."`
	ReadQueues int32 `json:"readQueues" doc:"The queues that consumers read."`
}

// A TopicSummary is a topic's line in a list.
type TopicSummary struct {
	Topic
	Messages int64  `json:"messages" doc:"How many it holds, read or not."`
	Bytes    *int64 `json:"bytes,omitempty" doc:"What its messages, delayed and half messages included, take in the log of one replica of each broker. Absent if a broker did not say."`
}

// A TopicDetail is all that is known of a topic.
type TopicDetail struct {
	TopicSummary
	Timers       int64         `json:"timers" doc:"The delayed messages that are not due yet."`
	HalfMessages int64         `json:"halfMessages" doc:"The messages whose transactions are not decided yet."`
	Parents      []string      `json:"parents,omitempty" doc:"Of a light queue, the topics that hold its messages."`
	KeptFor      Duration      `json:"keptFor" doc:"Its own retention, or else the cluster's. Of a light queue, the longest of its parents'."`
	QueueStates  []QueueState  `json:"queueStates" nullable:"false"`
	Groups       []Reader      `json:"groups" nullable:"false"`
	ResizeStatus *ResizeStatus `json:"resizeStatus,omitempty"`
	Partial
}

// A QueueState is what one queue holds.
type QueueState struct {
	Broker       string    `json:"broker"`
	Queue        int32     `json:"queue"`
	Partition    *int32    `json:"partition,omitempty" doc:"Its number, if Kafka clients use the topic."`
	MinOffset    int64     `json:"minOffset" doc:"Of the oldest message."`
	NextOffset   int64     `json:"nextOffset" doc:"Of the next message to come."`
	EmptyOffsets int64     `json:"emptyOffsets,omitempty" doc:"How many offsets between the two have no message, after a loss."`
	LastStoredAt time.Time `json:"lastStoredAt,omitzero"`
}

// A Reader is a group as one topic sees it.
type Reader struct {
	Group     string `json:"group"`
	Unread    int64  `json:"unread" doc:"The messages that it has yet to read. While it is online, only those that it wants."`
	Online    bool   `json:"online"`
	Broadcast bool   `json:"broadcast"`
}

// A Resize is a change of a topic's queue counts that is under way.
type Resize struct {
	From      Counts    `json:"from"`
	To        Counts    `json:"to"`
	Phase     string    `json:"phase" doc:"funnelling, announcing or draining."`
	Force     bool      `json:"force"`
	StartedAt time.Time `json:"startedAt"`
	StartedBy Origin    `json:"startedBy"`
}

// A ResizeStatus is what a resize is waiting for.
type ResizeStatus struct {
	Waiting   string    `json:"waiting" doc:"The other fields in a sentence."`
	SettlesAt time.Time `json:"settlesAt,omitzero" doc:"When clients will have acted on the new route; absent once they have."`
	Unread    int64     `json:"unread" doc:"The unread messages in the retiring queues."`
	HeldBy    []Reader  `json:"heldBy" nullable:"false" doc:"The groups that have yet to read them."`
}

// TopicSettings is what can be set on a topic. What is absent stays as it is, or in
// a new topic gets its default.
type TopicSettings struct {
	Permission  *int32            `json:"permission,omitempty" doc:"The sum of 4 (read), 2 (write) and 1 (inherit)."`
	Ordered     *bool             `json:"ordered,omitempty" doc:"Keep each key's order across a resize."`
	Retention   *Duration         `json:"retention,omitempty" doc:"Such as 72h or 30d. Empty is the cluster's."`
	Owner       *string           `json:"owner,omitempty"`
	Description *string           `json:"description,omitempty"`
	Labels      map[string]string `json:"labels,omitempty" doc:"Those to set. An empty value removes one."`
	Attributes  map[string]string `json:"attributes,omitempty" doc:"Those to set. An empty value removes one."`
}

// WantedCounts asks for queue counts.
type WantedCounts struct {
	Queues     *int32 `json:"queues,omitempty" doc:"On each broker. A new topic has 8 by default."`
	ReadQueues *int32 `json:"readQueues,omitempty" doc:"If it is to differ from queues."`
}

// A NewTopic asks for a topic to be created.
type NewTopic struct {
	Name    string   `json:"name"`
	Brokers []string `json:"brokers,omitempty" doc:"Those to place it on. The default is all that are active."`
	WantedCounts
	TopicSettings
}

// A ResizeRequest starts, forces or cancels a resize.
type ResizeRequest struct {
	Brokers []string `json:"brokers,omitempty" doc:"Those to resize it on; it is placed on any that lack it. The default is all that have it."`
	WantedCounts
	Force          bool `json:"force,omitempty" doc:"Give up the unread messages in the retiring queues."`
	AcceptReorder  bool `json:"acceptReorder,omitempty" doc:"Resize an ordered topic even where its order cannot be kept."`
	DropPartitions bool `json:"dropPartitions,omitempty" doc:"Shrink a topic that Kafka clients use."`
	AllowVacancies bool `json:"allowVacancies,omitempty" doc:"Shrink it even where that leaves Kafka partitions without a leader."`
	Cancel         bool `json:"cancel,omitempty" doc:"Go back to the counts from before the resize that is under way."`
}

// A TopicResult is what a change did to a topic, or in a dry run would do.
type TopicResult struct {
	Result
	Before       *Topic        `json:"before,omitempty"`
	After        *Topic        `json:"after,omitempty"`
	Findings     []Finding     `json:"findings,omitempty" doc:"The policy's warnings."`
	Dropped      int64         `json:"dropped" doc:"The messages given up by a purge, a delete or a forced resize."`
	ResizeStatus *ResizeStatus `json:"resizeStatus,omitempty" doc:"Present if a resize goes on afterwards."`
}

// An UnknownTopic is a topic that does not exist, and whose route clients have asked for.
type UnknownTopic struct {
	Name       string    `json:"name"`
	Lookups    int64     `json:"lookups"`
	FirstAt    time.Time `json:"firstAt"`
	LastAt     time.Time `json:"lastAt"`
	LastHost   string    `json:"lastHost"`
	DidYouMean string    `json:"didYouMean,omitempty"`
}
