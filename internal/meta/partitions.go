package meta

import "slices"

// Kafka's clients see a topic's queues, on all its brokers, as partitions numbered from 0 with no gap.
// A partition keeps its queue for as long as that queue exists. If the queue is removed while later
// partitions remain, the partition is unassigned until the topic gains a queue.

// A PartitionRange gives consecutive partition numbers to consecutive queues of one broker. Its JSON is
// part of the disk format.
type PartitionRange struct {
	Broker string `json:"broker" row:"1"`
	From   int32  `json:"from,omitempty" row:"2"` // the first queue
	Count  int32  `json:"count" row:"3"`
}

// A BrokerQueue names one queue of a topic.
type BrokerQueue struct {
	Broker string
	Index  int32
}

// Unassigned is the queue index of a partition that has no queue.
const Unassigned = -1

// Partitions counts the topic's partitions, including the unassigned.
func (t *Topic) Partitions() (count int32) {
	for r := range t.partitionRanges {
		count += r.Count
	}
	return count
}

// Partition returns the queue of partition n. An unassigned partition is on the topic's first
// broker, which answers requests about it, and has the queue [Unassigned].
func (t *Topic) Partition(n int32) (broker string, queue int32, exists bool) {
	if n < 0 {
		return "", Unassigned, false
	}
	for r := range t.partitionRanges {
		if n >= r.Count {
			n -= r.Count
			continue
		}
		if t.LacksQueue(BrokerQueue{r.Broker, r.From + n}) {
			return t.Placements[0].Broker, Unassigned, true
		}
		return r.Broker, r.From + n, true
	}
	return "", Unassigned, false
}

// PartitionOf returns the partition number of a queue.
func (t *Topic) PartitionOf(broker string, queue int32) (n int32, numbered bool) {
	for r := range t.partitionRanges {
		if r.Broker == broker && r.From <= queue && queue < r.From+r.Count {
			return n + queue - r.From, true
		}
		n += r.Count
	}
	return 0, false
}

// PartitionQueues lists the topic's queues by partition number. An unassigned partition
// is listed with the queue that it lost.
func (t *Topic) PartitionQueues() (queues []BrokerQueue) {
	for r := range t.partitionRanges {
		for i := range r.Count {
			queues = append(queues, BrokerQueue{r.Broker, r.From + i})
		}
	}
	return queues
}

// LacksQueue reports whether a queue is outside the topic's read queues.
func (t *Topic) LacksQueue(q BrokerQueue) bool {
	p, _ := t.On(q.Broker)
	return q.Index >= p.ReadQueues
}

// UnassignedAtTarget returns the partitions that will be unassigned once the topic's resizes are over.
func (t *Topic) UnassignedAtTarget() (numbers []int32) {
	done := t.WithoutBroker("") // a copy
	for _, p := range t.Placements {
		done = done.WithResizeDone(p.Broker)
	}
	done.RenumberFrom(t, false)
	for n, q := range done.PartitionQueues() {
		if done.LacksQueue(q) {
			numbers = append(numbers, int32(n))
		}
	}
	return numbers
}

// RenumberFrom sets the topic's numbering so that each queue keeps the partition number that it had
// before a change. New queues get the next numbers, or with fillUnassigned, those of unassigned partitions first.
func (t *Topic) RenumberFrom(before *Topic, fillUnassigned bool) {
	if before.Numbering == nil && len(before.Placements) == 1 && slices.Equal(t.Brokers(), before.Brokers()) {
		t.Numbering = nil
		return
	}
	queues := before.PartitionQueues()
	for len(queues) > 0 && t.LacksQueue(queues[len(queues)-1]) {
		queues = queues[:len(queues)-1]
	}
	added := t.queuesNotIn(queues)
	for n := 0; fillUnassigned && n < len(queues) && len(added) > 0; n++ {
		if t.LacksQueue(queues[n]) {
			queues[n] = added[0]
			added = added[1:]
		}
	}
	// A numbering that follows the placements is not stored.
	ranges := rangesOf(append(queues, added...))
	t.Numbering = nil
	if !slices.Equal(ranges, slices.Collect(t.partitionRanges)) {
		t.Numbering = ranges
	}
}

// partitionRanges yields the stored numbering, or if there is none, one range for each placement.
func (t *Topic) partitionRanges(yield func(PartitionRange) bool) {
	for _, r := range t.Numbering {
		if !yield(r) {
			return
		}
	}
	for i := 0; t.Numbering == nil && i < len(t.Placements); i++ {
		if !yield(PartitionRange{Broker: t.Placements[i].Broker, Count: t.Placements[i].ReadQueues}) {
			return
		}
	}
}

func (t *Topic) queuesNotIn(numbered []BrokerQueue) (others []BrokerQueue) {
	known := make(map[BrokerQueue]bool, len(numbered))
	for _, q := range numbered {
		known[q] = true
	}
	for _, p := range t.Placements {
		for index := range p.ReadQueues {
			if !known[BrokerQueue{p.Broker, index}] {
				others = append(others, BrokerQueue{p.Broker, index})
			}
		}
	}
	return others
}

func rangesOf(queues []BrokerQueue) (ranges []PartitionRange) {
	for n, q := range queues {
		if n > 0 && queues[n-1] == (BrokerQueue{q.Broker, q.Index - 1}) {
			ranges[len(ranges)-1].Count++
		} else {
			ranges = append(ranges, PartitionRange{Broker: q.Broker, From: q.Index, Count: 1})
		}
	}
	return ranges
}
