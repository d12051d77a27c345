package load

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gantrymq/gantry/bench/internal/floor"
)

func orders(queues int) Topics { return Topics{[]string{"orders"}, queues} }

func numbered(topics, queues int) Topics {
	t := Topics{Queues: queues}
	for i := range topics {
		t.Names = append(t.Names, fmt.Sprintf("orders_%03d", i))
	}
	return t
}

// startFloor returns the address of a floor server and the path of its log.
func startFloor(t *testing.T, durable bool) (addr, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "log")
	log, err := floor.CreateLog(path, durable)
	if err != nil {
		t.Fatal(err)
	}
	ln := listen(t)
	served := make(chan error)
	go func() { served <- floor.Serve(t.Context(), ln, log, floor.RocketMQ) }()
	t.Cleanup(func() {
		if err := errors.Join(<-served, log.Close()); err != nil {
			t.Error(err)
		}
	})
	return ln.Addr().String(), path
}

// storedRequests decodes a floor's log and verifies its checksums.
func storedRequests(t *testing.T, path string) []request {
	t.Helper()
	entries, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var requests []request
	for len(entries) > 0 {
		frames := entries[8:][:binary.BigEndian.Uint32(entries)]
		if crc32.Checksum(frames, crc32.MakeTable(crc32.Castagnoli)) != binary.BigEndian.Uint32(entries[4:]) {
			t.Fatal("an entry fails its checksum")
		}
		for in := bytes.NewReader(frames); in.Len() > 0; {
			r, err := readRequest(in)
			if err != nil {
				t.Fatal(err)
			}
			requests = append(requests, r)
		}
		entries = entries[8+len(frames):]
	}
	return requests
}

func TestFloorStoresEachAcknowledgedMessageOnce(t *testing.T) {
	const messages, queues, connections = 3001, 16, 3
	properties := regexp.MustCompile("^KEYS\x01([^\x02 ]+)\x02UNIQ_KEY\x01([0-9A-F]{32})\x02WAIT\x01true\x02TAGS\x01\\w+\x02$")

	for name, durable := range map[string]bool{"async": false, "sync": true} {
		t.Run(name, func(t *testing.T) {
			addr, path := startFloor(t, durable)
			producer := Producer{Broker: addr, Topics: orders(queues), Connections: connections, InFlight: 50}
			sent, err := producer.Send(t.Context(), Limit{Messages: messages})
			if err != nil || sent.Acknowledged != messages || sent.Refused != 0 {
				t.Fatalf("Send = %+v, %v; want %d acknowledged", sent, err, messages)
			}

			keys, perQueue := map[string]bool{}, map[string]int{}
			stored := storedRequests(t, path)
			for _, r := range stored {
				match := properties.FindStringSubmatch(r.ExtFields["i"])
				if r.Code != codeSendV2 || r.ExtFields["b"] != "orders" || match == nil || len(r.body) != BodyBytes {
					t.Fatalf("stored code %d, fields %q and a body of %d bytes", r.Code, r.ExtFields, len(r.body))
				}
				keys[match[1]], keys[match[2]] = true, true
				perQueue[r.ExtFields["e"]]++
			}
			if len(stored) != messages || len(keys) != 2*messages {
				t.Errorf("stored %d messages with %d distinct keys, want %d with two each", len(stored), len(keys), messages)
			}
			for queue := range queues {
				if n := perQueue[strconv.Itoa(queue)]; max(n-messages/queues, messages/queues-n) > connections {
					t.Errorf("queue %d got %d messages, want about %d", queue, n, messages/queues)
				}
			}
		})
	}
}

func TestAMessageForEachQueueReachesEachQueue(t *testing.T) {
	for _, topics := range []Topics{numbered(1, 8), numbered(3, 8), numbered(64, 8), numbered(101, 12), numbered(203, 1), numbered(2, 1)} {
		addr, path := startFloor(t, false)
		producer := Producer{Broker: addr, Topics: topics, Connections: 3, InFlight: 5}
		if _, err := producer.Send(t.Context(), Limit{Messages: int64(topics.AllQueues())}); err != nil {
			t.Fatal(err)
		}
		got, want := map[string]int{}, map[string]int{}
		for _, r := range storedRequests(t, path) {
			got[r.ExtFields["b"]+"/"+r.ExtFields["e"]]++
		}
		for _, name := range topics.Names {
			for queue := range topics.Queues {
				want[name+"/"+strconv.Itoa(queue)] = 1
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("%d topics of %d queues got %v", len(topics.Names), topics.Queues, got)
		}
	}
}

func TestNeighboursInTheTourDifferInTopic(t *testing.T) {
	topics := numbered(500, 8)
	for place := range 2 * topics.AllQueues() {
		if topic := topics.topicAt(place); topic == topics.topicAt(place+1) {
			t.Fatalf("places %d and %d are both in %s", place, place+1, topic)
		}
	}
}

func TestTimedSendCollectsEveryReply(t *testing.T) {
	addr, path := startFloor(t, false)
	producer := Producer{Broker: addr, Topics: orders(4), Connections: 2, InFlight: 8}
	sent, err := producer.Send(t.Context(), Limit{Messages: 50_000, Duration: 10 * time.Millisecond})
	if stored := len(storedRequests(t, path)); err != nil || int64(stored) != sent.Acknowledged {
		t.Errorf("Send = %+v, %v; the floor stored %d", sent, err, stored)
	}
}

func TestRingWrapsAndStampsEachFrame(t *testing.T) {
	r := newRing(orders(12), Shape{}, 0, 12)
	taken := 0
	for i, n := range []int{12, 5, 12, 7, 1} {
		now := time.UnixMilli(1_800_000_000_000 + int64(i))
		in := bytes.NewReader(bytes.Join(r.take(n, now), nil))
		for range n {
			got, err := readRequest(in)
			if err != nil || got.number("e") != int64(taken%12) || got.number("g") != now.UnixMilli() || got.Opaque != firstOpaque+taken+1 {
				t.Fatalf("frame %d has opaque %d and fields %q: %v", taken, got.Opaque, got.ExtFields, err)
			}
			taken++
		}
		if in.Len() != 0 {
			t.Fatalf("take(%d) gave %d bytes too many", n, in.Len())
		}
	}
}

func TestRefusalsAreReportedAndNotCounted(t *testing.T) {
	var requests atomic.Int64
	addr := startBroker(t, func(request) response {
		if requests.Add(1)%3 == 0 {
			return response{Code: 2, Remark: `busy, not "code":0`}
		}
		return response{}
	})
	sent, err := Producer{Broker: addr, Topics: orders(4), Connections: 1, InFlight: 8}.Send(t.Context(), Limit{Messages: 101})
	want := Sent{Acknowledged: 101, Refused: 50, FirstRefusal: `code 2: busy, not "code":0`, Elapsed: sent.Elapsed}
	if err != nil || sent != want {
		t.Errorf("Send = %+v, %v; want %+v", sent, err, want)
	}
}

func TestCancellingInterruptsASendThatGetsNoReply(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	addr := startBroker(t, func(request) response {
		cancel()
		<-t.Context().Done()
		return response{}
	})
	_, err := Producer{Broker: addr, Topics: orders(4), Connections: 1, InFlight: 8}.Send(ctx, Limit{Messages: 100})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Send = %v, want it cancelled", err)
	}
}
