package meta

import "net"

// An Origin says who asks for a change, and by which path.
type Origin struct {
	Via      string `json:"via" row:"1"`
	Protocol string `json:"protocol,omitempty" row:"2"`
	User     string `json:"user,omitempty" row:"3"`
	Address  string `json:"address,omitempty" row:"4"`
}

// The protocols of clients.
const (
	RocketMQProtocol = "rocketmq"
	KafkaProtocol    = "kafka"
)

// The paths by which a change arrives.
const (
	ViaSystem     = "system"
	ViaAutoCreate = "auto-create"
	ViaAdmin      = "admin" // mqadmin, or a client's admin API
	ViaCLI        = "cli"
	ViaHTTP       = "http"
	ViaConsole    = "console"
	ViaFile       = "file" // a file or flag that the node was started with
)

// Host returns the address without its port.
func (o Origin) Host() string {
	if host, _, err := net.SplitHostPort(o.Address); err == nil {
		return host
	}
	return o.Address
}
