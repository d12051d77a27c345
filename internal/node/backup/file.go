// Package backup takes backups of a running cluster, and has their format: a file, or a folder in which
// several backups share what has not changed. Package datadir makes data directories of them.
package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/replica"
	"github.com/gantrymq/gantry/internal/transport/peer"
)

// A backup is a magic string and then commands, each with its own checksum:
//
//	"GNTRYBAK" | header | part* | seal
//
// The seal has the SHA-256 of all before it, and nothing follows it. A writer that fails ends
// with the cause in the seal's place.
//
// In version 2 each part is a chunk of a replica, and the chunks of different replicas are interleaved. In
// version 1, which a cluster writes until it is upgraded, the parts are a snapshot of the catalog and then
// one of a single broker.

// Magic begins every backup.
const Magic = "GNTRYBAK"

var (
	snapshotsHeaderPart = command.Type{Kind: 'H', Version: 1} // a Header, in JSON
	chunksHeaderPart    = command.Type{Kind: 'H', Version: 2} // a contents, in JSON
	chunkPart           = command.Type{Kind: 'P', Version: 1} // see chunk.go
	sealPart            = command.Type{Kind: 'Z', Version: 1}
	failurePart         = command.Type{Kind: 'X', Version: 1} // text
)

// maxPartBytes matches the limit on a snapshot's parts.
const maxPartBytes = 64 << 20

// A Header says what a backup is of. Its JSON is part of the format.
type Header struct {
	Format      int       `json:"format"` // of the data directory
	TakenAt     time.Time `json:"takenAt"`
	ClusterName string    `json:"clusterName"`
	// ClusterID is 0 in a backup that the first release took.
	ClusterID peer.ID `json:"clusterId,omitempty"`
	// ID is random, and 0 in version 1.
	ID peer.ID `json:"id,omitempty"`
	// Brokers are those whose messages the backup holds. In version 1 it is not stored, and a reader fills it in.
	Brokers []string `json:"brokers,omitempty"`
	// BrokerName is the one of them that is restored first, and with the catalog.
	BrokerName string `json:"brokerName"`
	// Retention is the cluster's, such as 30d, or empty if that is not known. A catalog of format 1 stores none.
	Retention string `json:"retention"`
	// OtherBrokers are the cluster's brokers whose messages the backup does not hold.
	OtherBrokers []string `json:"otherBrokers,omitempty"`
	// WithoutMajority is set if a node could not learn whether it had all that was acknowledged.
	WithoutMajority bool `json:"withoutMajority,omitempty"`
}

// StandIn returns the id that a restored cluster lists for a broker's node until that has joined. Only a
// node that was restored from this backup knows it.
func (h Header) StandIn(broker string) peer.ID {
	sum := sha256.Sum256(fmt.Append(nil, h.ID, "/", broker))
	return peer.ID(binary.BigEndian.Uint64(sum[:])>>1 | 1)
}

// contents is the header of version 2.
type contents struct {
	Header
	// Replicas has the catalog's, and then one for each of the header's brokers.
	Replicas []replicaInfo `json:"replicas"`
}

type replicaInfo struct {
	Node peer.ID `json:"node"` // that it was copied from
	replica.Layout
}

// A writer writes a backup, given its parts.
type writer struct {
	out    io.Writer
	sum    hash.Hash
	buffer []byte
}

// write writes a backup of the parts that fill gives. If fill fails, the reader is told why.
func write(out io.Writer, headerType command.Type, header any, fill func(replica.PartWriter) error) error {
	w := &writer{out: out, sum: sha256.New(), buffer: []byte(Magic)}
	encoded, err := json.Marshal(header)
	if err == nil {
		err = w.part(headerType, encoded)
	}
	if err != nil {
		return err
	}
	if err := fill(w.part); err != nil {
		_ = w.part(failurePart, []byte(err.Error())) // either way there is no seal
		return err
	}
	return w.part(sealPart, w.sum.Sum(nil))
}

func (w *writer) part(t command.Type, body []byte) error {
	whole := command.Append(w.buffer, t, body)
	w.buffer = whole[:0]
	w.sum.Write(whole)
	_, err := w.out.Write(whole)
	return err
}
