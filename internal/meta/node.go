package meta

// A Node is the row of a node that is or was in a cluster of several; its JSON is part of the disk
// format. A removed node's row stays, so that it cannot come back.
type Node struct {
	ID      string `json:"id"`
	Broker  string `json:"broker"`
	Address string `json:"address,omitempty"` // of its peer port when the row was written
	// Where clients last reached it, so that its broker has a route even while it is down.
	Host       string `json:"host,omitempty"` // if it advertises one
	BrokerPort uint16 `json:"brokerPort,omitempty"`
	BoundPort  uint16 `json:"boundPort,omitempty"` // if it advertises another
	Number     int32  `json:"number,omitempty"`    // its id to Kafka's clients
	Removed    bool   `json:"removed,omitempty"`
	// StandIn marks a row that no node has. It keeps a broker listed that has lost its nodes, or is yet to be restored.
	StandIn bool `json:"standIn,omitempty"`
}
