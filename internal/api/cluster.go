package api

import "time"

// A Cluster is the nodes as a broker's leader sees them, or with no leader, as the node that was asked does.
type Cluster struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Version  int      `json:"version" doc:"The newest version that every node can read, which is the format that they write."`
	Brokers  []Broker `json:"brokers" nullable:"false"`
	Nodes    []Node   `json:"nodes" nullable:"false"`
	Warnings []string `json:"warnings,omitempty" doc:"Why messages do not expire as configured. Only for those who may see the retention."`
}

// A Broker is a name that clients know, which one or more nodes are replicas of.
type Broker struct {
	Name    string    `json:"name"`
	State   string    `json:"state" doc:"joining, active, or in a drain diverting, closed and then drained."`
	Since   time.Time `json:"since" doc:"When it came to that state."`
	Waiting string    `json:"waiting,omitempty" doc:"What its drain waits for. A list of brokers leaves it out."`
}

// BrokerDrained is the state of a broker whose nodes can be removed.
const BrokerDrained = "drained"

// BrokerPath returns the path of a broker.
func BrokerPath(name string) string { return "/cluster/brokers/" + escape(name) }

// A DrainRequest begins, forces or cancels the drain of a broker.
type DrainRequest struct {
	AcceptReorder  bool `json:"acceptReorder,omitempty" doc:"Go ahead although the keys of ordered topics move to other brokers."`
	DropPartitions bool `json:"dropPartitions,omitempty" doc:"Go ahead although Kafka clients use partitions that it holds."`
	Force          bool `json:"force,omitempty" doc:"Give up all that it still holds, whether or not it can be reached."`
	Cancel         bool `json:"cancel,omitempty" doc:"Make it active again."`
}

// A DrainResult is where a broker stands after a request for a drain, or in a dry run before it.
type DrainResult struct {
	Result
	Broker Broker `json:"broker"`
}

// A Node is a member of the cluster.
type Node struct {
	ID          string `json:"id"`
	Address     string `json:"address" doc:"Of its peer port."`
	Broker      string `json:"broker" doc:"The name of the broker that it is a replica of."`
	BrokerRole  string `json:"brokerRole" enum:"leader,follower,learner,none"`
	CatalogRole string `json:"catalogRole" enum:"leader,follower,learner,none"`
	Live        bool   `json:"live"`
	Reads       int    `json:"reads,omitempty" doc:"The newest version that it can read. Absent unless it is live."`
	Problem     string `json:"problem,omitempty" doc:"Why it cannot be reached, could not lead, or is damaged."`
	// Behind is absent rather than 0 if it is not known.
	Behind    *uint64 `json:"behind,omitempty" doc:"The broker's committed entries that it lacks. Absent with no leader."`
	Refilling bool    `json:"refilling,omitempty" doc:"It is being sent a snapshot."`
	Leaving   bool    `json:"leaving,omitempty" doc:"It has been removed, and has yet to leave."`

	ScrubbedAt time.Time     `json:"scrubbedAt,omitzero" doc:"By when its scrub had read all its files. Absent before the first pass."`
	Repairs    uint64        `json:"repairs,omitempty" doc:"How often it has repaired damage to its files, in the life of its data directory."`
	Losses     uint64        `json:"losses,omitempty" doc:"How often it has had to set damaged data aside."`
	Events     []DamageEvent `json:"damageEvents,omitempty" doc:"Its last five repairs and losses, oldest first."`
}

// A DamageEvent is a repair or a loss.
type DamageEvent struct {
	At   time.Time `json:"at"`
	Lost bool      `json:"lost,omitempty" doc:"Something was set aside, because there was no sound copy."`
	Text string    `json:"text"`
}

// A Transfer asks for another leader of a broker.
type Transfer struct {
	Broker string `json:"broker,omitempty" doc:"Without a node, the broker to find a leader for. The default is that of the node that is asked."`
	To     string `json:"to,omitempty" doc:"A node's id, four or more digits that start it, its address or its host. The default is the one that is furthest on."`
}

// A NodeResult answers a removal or a transfer.
type NodeResult struct {
	Result
	Node Node `json:"node" doc:"As it was before."`
}

// NodePath returns the path of a node, by any name that [Transfer] takes.
func NodePath(name string) string { return "/cluster/nodes/" + escape(name) }
