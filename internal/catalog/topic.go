package catalog

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/refusal"
)

const (
	maxTopics = 500_000
	// MaxQueues bounds a topic's queues on one broker.
	MaxQueues     = 16384
	defaultQueues = 8
)

// Perm is a topic's permission bits, numbered as mqadmin's -p takes them.
type Perm int32

// The permission bits.
const (
	PermInherit Perm = 1 // auto-create may use the topic as a template
	PermWrite   Perm = 2
	PermRead    Perm = 4
)

// Has reports whether all the given bits are set.
func (p Perm) Has(bits Perm) bool { return p&bits == bits }

// A Topic is a row of the catalog; its JSON is part of the disk format.
type Topic struct {
	// ID is the revision that created the topic, so it is never used again.
	ID         message.TopicID   `json:"id"`
	Name       string            `json:"name"`
	Revision   uint64            `json:"revision"` // of the last change
	System     bool              `json:"system,omitempty"`
	Placements []Placement       `json:"placements"`
	Ordered    bool              `json:"ordered,omitempty"`
	Retention  time.Duration     `json:"retention,omitempty"` // 0 is the node's
	Attributes map[string]string `json:"attributes,omitempty"`
	// SysFlag and MultiTag mean nothing to Gantry; mqadmin sets and shows them.
	SysFlag   int32     `json:"sysFlag,omitempty"`
	MultiTag  bool      `json:"multiTag,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	CreatedBy Origin    `json:"createdBy"`
}

// A Placement is the part of a topic that one broker holds.
type Placement struct {
	Broker      string `json:"broker"`
	ReadQueues  int32  `json:"read"`
	WriteQueues int32  `json:"write"`
	Perm        Perm   `json:"perm"`
}

// On returns the topic's part on a broker. A nil topic has none.
func (t *Topic) On(broker string) (Placement, bool) {
	if t != nil {
		for _, p := range t.Placements {
			if p.Broker == broker {
				return p, true
			}
		}
	}
	return Placement{}, false
}

func (t *Topic) place(p Placement) {
	t.Placements = slices.DeleteFunc(slices.Clone(t.Placements), func(old Placement) bool { return old.Broker == p.Broker })
	t.Placements = append(t.Placements, p)
	slices.SortFunc(t.Placements, func(a, b Placement) int { return cmp.Compare(a.Broker, b.Broker) })
}

// Topic returns a topic, or nil.
func (c *Catalog) Topic(name string) *Topic { return lookup(c.state, c.state.topics, name) }

// Topics returns every topic, by name.
func (c *Catalog) Topics() []*Topic { return list(c.state, c.state.topics) }

// A TopicChange creates a topic or updates it. What is nil stays as it is, or in
// a new topic gets its default.
type TopicChange struct {
	Name                    string
	ReadQueues, WriteQueues *int32
	Perm                    *Perm
	Ordered, MultiTag       *bool
	SysFlag                 *int32
	Attributes              []AttributeChange
}

// PutTopic creates or updates a topic, and returns it.
func (c *Catalog) PutTopic(by Origin, change TopicChange) (topic *Topic, err error) {
	err = c.change(func(revision uint64) (writes []write, err error) {
		topic, writes, err = c.decidePut(revision, by, change)
		return writes, err
	})
	return topic, err
}

func (c *Catalog) decidePut(revision uint64, by Origin, change TopicChange) (*Topic, []write, error) {
	old := c.Topic(change.Name)
	var t Topic
	if old != nil {
		if old.System && old.Name != TemplateTopic {
			return nil, nil, refusal.Denied.Errorf("%s is a system topic and cannot be changed", old.Name)
		}
		t = *old
	} else {
		if err := c.checkNewTopic(change.Name); err != nil {
			return nil, nil, err
		}
		t = Topic{ID: message.TopicID(revision), Name: change.Name, CreatedAt: c.now(), CreatedBy: by}
	}

	p, placed := old.On(c.cfg.BrokerName)
	if !placed {
		p = Placement{c.cfg.BrokerName, defaultQueues, defaultQueues, PermRead | PermWrite}
	}
	assign(&p.ReadQueues, change.ReadQueues)
	assign(&p.WriteQueues, change.WriteQueues)
	assign(&p.Perm, change.Perm)
	if err := p.check(t.Name); err != nil {
		return nil, nil, err
	}
	t.place(p)
	assign(&t.Ordered, change.Ordered)
	assign(&t.MultiTag, change.MultiTag)
	assign(&t.SysFlag, change.SysFlag)
	if err := t.changeAttributes(change.Attributes, old == nil); err != nil {
		return nil, nil, err
	}

	if reflect.DeepEqual(&t, old) {
		return old, nil, nil
	}
	t.Revision = revision
	writes := []write{c.state.topics.put(t.Name, &t)}
	if lookup(c.state, c.state.tombstones, t.Name) != nil {
		writes = append(writes, c.state.tombstones.remove(t.Name))
	}
	return &t, writes, nil
}

func assign[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// now is the time as rows store it.
func (c *Catalog) now() time.Time { return c.cfg.Now().UTC().Truncate(time.Millisecond) }

func (c *Catalog) checkNewTopic(name string) error {
	if err := CheckTopicName(name); err != nil {
		return err
	}
	if isReserved(name) {
		return refusal.Denied.Errorf("the name %s is reserved for the system's own topics", name)
	}
	if count(c.state, c.state.topics) >= maxTopics {
		return refusal.Denied.Errorf("topic %s cannot be created: there are %d topics, which is the limit", name, maxTopics)
	}
	return nil
}

func (p Placement) check(topic string) error {
	for _, queues := range []struct {
		use   string
		count int32
	}{{"write", p.WriteQueues}, {"read", p.ReadQueues}} {
		if queues.count < 1 || queues.count > MaxQueues {
			return refusal.Invalid.Errorf("topic %s cannot have %d %s queues: the count must be from 1 to %d",
				topic, queues.count, queues.use, MaxQueues)
		}
	}
	if p.Perm < 0 || p.Perm > PermInherit|PermWrite|PermRead {
		return refusal.Invalid.Errorf("topic %s cannot have permission %d: add up 4 (read), 2 (write) and 1 (inherit)", topic, p.Perm)
	}
	return nil
}

// DeleteTopic deletes a topic and leaves a tombstone. That a topic is not there
// is no error.
func (c *Catalog) DeleteTopic(_ Origin, name string) error {
	return c.change(func(uint64) ([]write, error) {
		t := c.Topic(name)
		switch {
		case t != nil && t.System || isReserved(name):
			return nil, refusal.Denied.Errorf("%s is a system topic and cannot be deleted", name)
		case t == nil:
			return nil, CheckTopicName(name)
		}
		writes := []write{
			c.state.topics.remove(name),
			c.state.tombstones.put(name, &tombstone{DeletedAt: c.now(), RenewedAt: c.now()}),
		}
		if _, set := c.Setting(OrderNamespace, name); set {
			writes = append(writes, c.state.settings.remove(settingKey(OrderNamespace, name)))
		}
		return writes, nil
	})
}
