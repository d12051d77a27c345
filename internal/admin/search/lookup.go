package search

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"math"
	"net/netip"
	"slices"

	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/broker/query"
	"github.com/gantrymq/gantry/internal/broker/topics"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/routing"
)

// maxCopies bounds the other messages of one id that are named beside a message.
const maxCopies = 100

// MessageByID describes the message that has a unique id, or else that an offset id names. If several have the id, it
// describes the earliest, and lists the others as its copies.
func (s *Searcher) MessageByID(ctx context.Context, id string) (d brokerrpc.MessageDetail, _ error) {
	got, _, err := brokerrpc.GetMessageByID.OnAll(ctx, s.rpc, s.catalog.BrokerNames(), id).AllowPartial()
	if err == nil {
		return earliestOf(got), nil
	}
	if address, at, ok := readOffsetID(id); ok {
		if found, failed := s.messageAt(ctx, s.brokersAt(address), at); refusal.ReasonOf(failed) != refusal.NoMessage {
			return found, failed
		}
	}
	return d, err
}

// earliestOf merges what several brokers found for one id, as happens when a producer retried on another broker.
func earliestOf(got brokerrpc.Replies[brokerrpc.MessageDetail]) brokerrpc.MessageDetail {
	slices.SortStableFunc(got, func(a, b brokerrpc.Reply[brokerrpc.MessageDetail]) int {
		return cmp.Compare(a.Value.StoredAt, b.Value.StoredAt)
	})
	d := got[0].Value
	for _, r := range got[1:] {
		d.Copies = append(append(d.Copies, withoutContent(r.Value.BrowsedMessage)), r.Value.Copies...)
		d.TotalCopies += 1 + r.Value.TotalCopies
	}
	slices.SortStableFunc(d.Copies, func(a, b brokerrpc.BrowsedMessage) int { return cmp.Compare(a.StoredAt, b.StoredAt) })
	d.Copies = d.Copies[max(0, len(d.Copies)-maxCopies):]
	return d
}

func withoutContent(b brokerrpc.BrowsedMessage) brokerrpc.BrowsedMessage {
	bare := *b.Record
	bare.Key, bare.Headers, bare.Body, b.Record = nil, nil, nil, &bare
	return b
}

func (s *Searcher) serveGetMessageByID(ctx context.Context, id string) (brokerrpc.MessageDetail, error) {
	var first *broker.Stored
	err := s.broker.Query.Find(query.KeyQuery{Key: id, OnlyIDs: true, WithScheduled: true}, func(m *broker.Stored) bool {
		first = m
		return ctx.Err() == nil
	})
	if err == nil && first == nil {
		err = refusal.NoMessage.Errorf("no message has the id %.80q: it may have expired; if that is a key, find by key", id)
	}
	return s.describeMessage(ctx, first, err)
}

// readOffsetID reads the hex of an IPv4 or IPv6 address, a port in 4 bytes and a position in 8.
func readOffsetID(id string) (address string, at message.Ref, ok bool) {
	raw, err := hex.DecodeString(id)
	if err != nil || len(raw) != 4+12 && len(raw) != 16+12 {
		return "", 0, false
	}
	ip, _ := netip.AddrFromSlice(raw[:len(raw)-12])
	port, position := binary.BigEndian.Uint32(raw[len(raw)-12:]), binary.BigEndian.Uint64(raw[len(raw)-8:])
	return netip.AddrPortFrom(ip, uint16(port)).String(), message.Ref(position), port <= math.MaxUint16 && position <= math.MaxInt64
}

// brokersAt returns the broker that has an address. If none has, it returns all, since a client may have used any
// address that leads to a broker.
func (s *Searcher) brokersAt(address string) []string {
	all := s.catalog.BrokerNames()
	if i := slices.IndexFunc(all, func(name string) bool { return slices.Contains(s.cfg.Cluster.ClientAddresses(name), address) }); i >= 0 {
		return all[i : i+1]
	}
	return all
}

// MessageAt describes the message at a position of a broker's log. The broker may be "" if only one has a message there.
func (s *Searcher) MessageAt(ctx context.Context, onBroker string, at message.Ref) (brokerrpc.MessageDetail, error) {
	brokers, err := s.router.TargetBrokers("", onBroker)
	if err != nil {
		return brokerrpc.MessageDetail{}, err
	}
	return s.messageAt(ctx, brokers, at)
}

func (s *Searcher) messageAt(ctx context.Context, brokers []string, at message.Ref) (brokerrpc.MessageDetail, error) {
	return singleMessage(brokerrpc.GetMessageAt.OnAll(ctx, s.rpc, brokers, at), "positions")
}

func singleMessage(all brokerrpc.Replies[brokerrpc.MessageDetail], what string) (d brokerrpc.MessageDetail, err error) {
	got, err := all.RequireAll()
	if err != nil {
		return d, err
	}
	if _, err := routing.SingleBroker(got.Brokers(), what); err != nil {
		return d, err
	}
	return got[0].Value, nil
}

func (s *Searcher) serveGetMessageAt(ctx context.Context, at message.Ref) (brokerrpc.MessageDetail, error) {
	m, err := s.broker.Query.MessageAt(at)
	return s.describeMessage(ctx, m, err)
}

// MessageIn describes the message at an offset of a queue. The broker may be "" if only one has the topic. A light
// message queue's message is described as its parent topic has it.
func (s *Searcher) MessageIn(ctx context.Context, onBroker string, queue topics.QueueName, offset int64) (brokerrpc.MessageDetail, error) {
	brokers, err := s.router.TargetBrokers(queue.Topic, onBroker)
	if err == nil && !routing.IsBrokerLocal(queue.Topic) {
		_, err = routing.SingleBroker(brokers, "queues")
	}
	if err != nil {
		return brokerrpc.MessageDetail{}, err
	}
	return singleMessage(brokerrpc.GetMessageInQueue.OnAll(ctx, s.rpc, brokers, brokerrpc.QueueOffset{Queue: queue, Offset: offset}), "queues")
}

func (s *Searcher) serveGetMessageInQueue(ctx context.Context, in brokerrpc.QueueOffset) (brokerrpc.MessageDetail, error) {
	m, err := s.broker.Query.MessageIn(in.Queue, in.Offset)
	return s.describeMessage(ctx, m, err)
}

// describeMessage completes a look-up, or passes on its error.
func (s *Searcher) describeMessage(ctx context.Context, m *broker.Stored, err error) (d brokerrpc.MessageDetail, _ error) {
	if err != nil {
		return d, err
	}
	leader, err := s.broker.Leader()
	if err == nil {
		err = s.broker.Topics.CheckReadable(m.TopicName)
	}
	if err == nil {
		d.ConsumeStatuses, err = leader.Groups.ConsumeStatuses(m)
	}
	if err != nil {
		return d, err
	}
	d.BrowsedMessage = decompressed(s.messageOf(m))
	err = s.broker.Query.Find(query.KeyQuery{Key: string(m.ID()), OnlyIDs: true, WithScheduled: true}, func(c *broker.Stored) bool {
		releasedSince := m.Scheduled != nil && c.Options.Releases == m.Ref
		if c.Ref != m.Ref && !releasedSince {
			d.TotalCopies++
			if len(d.Copies) < maxCopies {
				d.Copies = append(d.Copies, withoutContent(s.messageOf(c)))
			}
		}
		return ctx.Err() == nil
	})
	slices.Reverse(d.Copies)
	if err == nil {
		err = ctx.Err()
	}
	return d, err
}

func (s *Searcher) serveGetHeadMessage(ctx context.Context, req brokerrpc.Skip) (brokerrpc.MessageDetail, error) {
	leader, err := s.broker.Leader()
	if err != nil {
		return brokerrpc.MessageDetail{}, err
	}
	m, offset, err := leader.Groups.HeadMessage(req.Group, req.QueueName())
	d, err := s.describeMessage(ctx, m, err)
	if err == nil {
		d.Topic, d.Queue, d.Offset = req.Topic, req.Queue, offset
	}
	return d, err
}
