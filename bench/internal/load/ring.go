package load

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"strconv"
	"time"
)

// The usual size of a message's body, and the largest.
const (
	BodyBytes    = 1024
	MaxBodyBytes = 64 << 10
)

const (
	codeSendV2 = 310

	// The tags are of one length, so that either can overwrite the other.
	usualTag, rareTag = "order_created", "order_refused"

	// sendFields is what the Java 5.5.0 client sends for a message with one tag
	// and one key, in its order and with its escapes.
	sendFields = `{"a":"bench_producer","b":%q,"c":"TBW102","d":"4","e":"%d","f":"0","g":"%d","h":"0",` +
		`"i":"KEYS\u0001%s\u0002UNIQ_KEY\u0001%s\u0002WAIT\u0001true\u0002TAGS\u0001` + usualTag + `\u0002%s",` +
		`"j":"0","k":"false","m":"false","n":%q}`

	// JSON allows no leading zeros, so opaques keep one width by staying in
	// [firstOpaque, 2*firstOpaque).
	firstOpaque = 1_000_000_000

	// serialDigits is the length of the hexadecimal serial number that ends
	// both the key and the UNIQ_KEY.
	serialDigits = 8
)

// A Shape is how messages differ from the usual ones, which each have a key of their own.
type Shape struct {
	BodyBytes  int    // unless 0, the size of a body, which starts with 8 bytes of time
	Devices    int    // unless 0, each connection goes through this many keys in turn
	Light      bool   // each message goes to its device's light message queue too
	Properties string // more of them, escaped for JSON
	RareOneIn  int    // unless 0, one in this many of a queue's messages has the rare tag
}

// Bytes returns the size of a body.
func (s Shape) Bytes() int { return cmp.Or(s.BodyBytes, BodyBytes) }

// tagAt returns the tag of the message at a place in the tour of some topics.
func (s Shape) tagAt(place int, topics Topics) string {
	if s.RareOneIn > 0 && place/topics.Queues%s.RareOneIn == 0 {
		return rareTag
	}
	return usualTag
}

const devicePrefix = "device-"

// DeviceKey returns the key of a device's messages. Devices count from 0.
func DeviceKey(device int) string { return fmt.Sprintf("%s%0*X", devicePrefix, serialDigits, device) }

// LightQueue returns the name of a device's light message queue.
func LightQueue(device int) string { return "%LMQ%" + DeviceKey(device) }

// DeliverAt returns the property that delays a message until a time.
func DeliverAt(due time.Time) string {
	return fmt.Sprintf(`TIMER_DELIVER_MS\u0001%d\u0002`, due.UnixMilli())
}

// ring is a cycle of prebuilt send frames, back to back, that go to the queues of
// some topics in turn. Each has a random body and a queue id of its own. Whatever
// must differ between two uses of a frame has a fixed width and is overwritten in
// place, so many topics cost the generator no more than one.
type ring struct {
	topics Topics
	shape  Shape
	place  int // of the next frame in the tour; see [Topics.topicAt]
	frames []byte
	slots  []slot
	next   int    // index in slots
	serial uint32 // frames taken so far
	rare   int64  // of those, with the rare tag
}

// slot locates one frame, and its changing fields, in ring.frames.
type slot struct {
	start, end                                                       int
	topic, bornTime, keySerial, uniqueKeySerial, lightSerial, opaque int
	tag                                                              int
}

// newRing builds a ring of at least minFrames frames, which starts at a place
// in the tour.
func newRing(topics Topics, shape Shape, place, minFrames int) *ring {
	// Random prefixes keep the keys of different rings apart. The UNIQ_KEY has
	// the 32 digits that a client on IPv4 gives it.
	keyPrefix := fmt.Sprintf("order-%X", randomBytes(6))
	uniqueKeyPrefix := fmt.Sprintf("7F000001%X", randomBytes(8))
	blankSerial := fmt.Sprintf("%0*d", serialDigits, 0)
	if shape.Devices > 0 {
		keyPrefix = devicePrefix
	}
	if shape.Light {
		shape.Properties += `INNER_MULTI_DISPATCH\u0001` + LightQueue(0) + `\u0002`
	}

	turns := (minFrames + topics.Queues - 1) / topics.Queues
	r := &ring{topics: topics, shape: shape, place: place, slots: make([]slot, turns*topics.Queues)}
	for i := range r.slots {
		fields := fmt.Appendf(nil, sendFields, topics.Names[0], (place+i)%topics.Queues, time.Now().UnixMilli(),
			keyPrefix+blankSerial, uniqueKeyPrefix+blankSerial, shape.Properties, brokerName)
		start := len(r.frames)
		r.frames = appendFrame(r.frames, codeSendV2, firstOpaque, fields, randomBytes(shape.Bytes()))
		after := func(marker string) int {
			return start + bytes.Index(r.frames[start:], []byte(marker)) + len(marker)
		}
		r.slots[i] = slot{
			start: start, end: len(r.frames),
			topic: after(`"b":"`), bornTime: after(`"g":"`), opaque: after(`"opaque":`),
			keySerial: after(keyPrefix), uniqueKeySerial: after(uniqueKeyPrefix), tag: after(`TAGS\u0001`),
		}
		if shape.Light {
			r.slots[i].lightSerial = after("%LMQ%" + devicePrefix)
		}
	}
	return r
}

// take makes the next n frames into new messages, born now, and returns them
// in at most two pieces, valid until the next take. 0 < n <= len(r.slots).
func (r *ring) take(n int, now time.Time) net.Buffers {
	var scratch [20]byte
	bornTime := strconv.AppendInt(scratch[:0], now.UnixMilli(), 10)
	start, end := r.slots[r.next].start, 0
	for range n {
		s := &r.slots[r.next]
		r.stamp(s, bornTime)
		putTime(r.frames[s.end-r.shape.Bytes():], now)
		r.next, end = (r.next+1)%len(r.slots), s.end
	}
	if start < end {
		return net.Buffers{r.frames[start:end]}
	}
	return net.Buffers{r.frames[start:], r.frames[:end]}
}

func (r *ring) stamp(s *slot, bornTime []byte) {
	copy(r.frames[s.topic:], r.topics.topicAt(r.place))
	tag := r.shape.tagAt(r.place, r.topics)
	copy(r.frames[s.tag:], tag)
	if tag == rareTag {
		r.rare++
	}
	r.place++
	r.serial++
	digits := putSerial(r.frames[s.uniqueKeySerial:], r.serial)
	if r.shape.Devices > 0 {
		digits = putSerial(r.frames[s.keySerial:], r.serial%uint32(r.shape.Devices))
	}
	copy(r.frames[s.keySerial:], digits)
	if r.shape.Light {
		copy(r.frames[s.lightSerial:], digits)
	}
	copy(r.frames[s.bornTime:], bornTime)
	var scratch [20]byte
	copy(r.frames[s.opaque:], strconv.AppendInt(scratch[:0], firstOpaque+int64(r.serial%firstOpaque), 10))
}

func putSerial(at []byte, serial uint32) []byte {
	for i := range serialDigits {
		at[serialDigits-1-i] = "0123456789ABCDEF"[serial>>(4*i)&0xF]
	}
	return at[:serialDigits]
}

// topicAt returns the topic at a place in an endless tour, in which the queue id
// is place % t.Queues and any t.AllQueues() places in a row visit every queue
// once. Each queue id goes through the topics from a start of its own, so that
// neighbours differ in topic too and a server gains nothing from remembering the last.
func (t Topics) topicAt(place int) string {
	turn, queue := place/t.Queues, place%t.Queues
	return t.Names[(turn+queue*len(t.Names)/t.Queues)%len(t.Names)]
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // documented never to fail
	return b
}
