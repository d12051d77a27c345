package catalog

import (
	"reflect"
	"time"

	"github.com/gantrymq/gantry/internal/refusal"
)

const maxGroups = 100_000

// A Group is a consumer group's row; its JSON is part of the disk format.
type Group struct {
	Name string `json:"name"`
	GroupSettings
	CreatedAt time.Time `json:"createdAt"`
	CreatedBy Origin    `json:"createdBy"`
}

// GroupSettings is what an operator can set on a group.
type GroupSettings struct {
	Consume     bool  `json:"consume"`   // the group may read
	Broadcast   bool  `json:"broadcast"` // it may do so in broadcast mode
	Notify      bool  `json:"notify"`    // members are told when others come and go
	RetryQueues int32 `json:"retryQueues"`
	MaxRetries  int32 `json:"maxRetries"`
	// Extra holds settings that mean nothing to Gantry, for the tool that set them
	// to read back.
	Extra map[string]string `json:"extra,omitempty"`
}

// DefaultGroupSettings returns the settings of a group that nobody has set up.
func DefaultGroupSettings() GroupSettings {
	return GroupSettings{Consume: true, Broadcast: true, Notify: true, RetryQueues: 1, MaxRetries: 16}
}

// Group returns a group, or nil.
func (c *Catalog) Group(name string) *Group { return lookup(c.state, c.state.groups, name) }

// Groups returns every group, by name.
func (c *Catalog) Groups() []*Group { return list(c.state, c.state.groups) }

// GroupSettings returns a group's settings, which are the defaults if it has no row.
func (c *Catalog) GroupSettings(name string) GroupSettings {
	if g := c.Group(name); g != nil {
		return g.GroupSettings
	}
	return DefaultGroupSettings()
}

// PutGroup creates a group or replaces its settings.
func (c *Catalog) PutGroup(by Origin, name string, settings GroupSettings) error {
	return c.change(func(uint64) ([]write, error) { return c.decideGroup(by, name, settings) })
}

// AutoCreateGroup creates a group that a consumer has named, unless it exists.
func (c *Catalog) AutoCreateGroup(by Origin, name string) error {
	if c.Group(name) != nil {
		return nil
	}
	by.Via = ViaAutoCreate
	return c.change(func(uint64) ([]write, error) { return c.decideGroup(by, name, c.GroupSettings(name)) })
}

func (c *Catalog) decideGroup(by Origin, name string, settings GroupSettings) ([]write, error) {
	if err := CheckGroupName(name); err != nil {
		return nil, err
	}
	if err := settings.check(name); err != nil {
		return nil, err
	}
	g := Group{Name: name, GroupSettings: settings, CreatedAt: c.now(), CreatedBy: by}
	switch old := c.Group(name); {
	case old == nil && count(c.state, c.state.groups) >= maxGroups:
		return nil, refusal.Denied.Errorf("group %s cannot be created: there are %d groups, which is the limit", name, maxGroups)
	case old != nil && reflect.DeepEqual(old.GroupSettings, settings):
		return nil, nil
	case old != nil:
		g.CreatedAt, g.CreatedBy = old.CreatedAt, old.CreatedBy
	}
	return []write{c.state.groups.put(name, &g)}, nil
}

func (s GroupSettings) check(group string) error {
	const maxExtraBytes = 16 << 10
	extraBytes := 0
	for name, value := range s.Extra {
		extraBytes += len(name) + len(value)
	}
	switch {
	case s.RetryQueues < 0 || s.RetryQueues > MaxQueues:
		return refusal.Invalid.Errorf("group %s cannot have %d retry queues: the count must be from 0 to %d", group, s.RetryQueues, MaxQueues)
	case s.MaxRetries < 0:
		return refusal.Invalid.Errorf("group %s cannot have a maximum of %d retries", group, s.MaxRetries)
	case extraBytes > maxExtraBytes:
		return refusal.Invalid.Errorf("the settings of group %s take %d bytes, and the limit is %d", group, extraBytes, maxExtraBytes)
	}
	return nil
}

// DeleteGroup deletes a group's row. That it has none is no error.
func (c *Catalog) DeleteGroup(_ Origin, name string) error {
	return c.change(func(uint64) ([]write, error) {
		if c.Group(name) == nil {
			return nil, CheckGroupName(name)
		}
		return []write{c.state.groups.remove(name)}, nil
	})
}
