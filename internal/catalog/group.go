package catalog

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
)

// Group returns a group, or nil.
func (c *Catalog) Group(name string) *meta.Group { return lookup(c.state, c.state.groups, name) }

// Groups returns every group, by name.
func (c *Catalog) Groups() []*meta.Group { return list(c.state, c.state.groups) }

// UnsortedGroups is [Catalog.Groups] without the sorting.
func (c *Catalog) UnsortedGroups() []*meta.Group { return unsorted(c.state, c.state.groups) }

// CountGroups returns how many groups there are.
func (c *Catalog) CountGroups() int { return count(c.state, c.state.groups) }

// GroupSettings returns a group's settings, which are the defaults if it has no row.
func (c *Catalog) GroupSettings(name string) meta.GroupSettings {
	if g := c.Group(name); g != nil {
		return g.GroupSettings
	}
	return meta.DefaultGroupSettings()
}

// GroupTopicQueues returns how many queues every broker gives a retry or dead-letter topic.
func (c *Catalog) GroupTopicQueues(name string) int32 {
	if group, isRetry := strings.CutPrefix(name, meta.RetryPrefix); isRetry {
		if g := c.Group(group); g != nil {
			return max(1, g.RetryQueues, g.MostRetryQueues)
		}
	}
	return 1
}

// PutGroup creates a group or updates it. edit is given its settings, or the
// defaults, and may be called more than once.
func (c *Catalog) PutGroup(req Request, name string, edit func(*meta.GroupSettings)) error {
	return c.decideGroup(req, name, func(req Request, e *Event) error {
		g := meta.Group{Name: name, GroupSettings: meta.DefaultGroupSettings(), CreatedAt: c.now(), CreatedBy: req.By}
		e.Action = CreateGroup
		if e.GroupBefore != nil {
			e.Action = UpdateGroup
			g = *e.GroupBefore
		} else if count(c.state, c.state.groups)+req.soFar().groups >= c.cfg.Limits.Groups {
			return refusal.Denied.Errorf("group %.120s cannot be created: there are %d groups, which is the limit", name, c.cfg.Limits.Groups)
		}
		edit(&g.GroupSettings)
		e.GroupAfter = &g
		if e.GroupBefore != nil && g.RetryQueues < e.GroupBefore.RetryQueues {
			g.MostRetryQueues = max(g.MostRetryQueues, e.GroupBefore.RetryQueues)
		}
		return cmp.Or(meta.CheckGroupNameFrom(req.By, name), g.Check(name))
	})
}

// AdmitsGroup refuses a group that does not exist and will not be auto-created.
func (c *Catalog) AdmitsGroup(name string) error {
	if c.cfg.AutoCreateGroups || c.Group(name) != nil || meta.IsToolGroup(name) {
		return meta.CheckGroupName(name)
	}
	return refusal.NoGroup.Errorf("group %.120s does not exist: Gantry runs with --auto-create-groups=false. "+
		"Create it with: mqadmin updateSubGroup -n <name server> -c %s -g %.120s", name, c.cfg.ClusterName, name)
}

// AutoCreateGroup creates a group that a RocketMQ consumer has named, unless it exists.
func (c *Catalog) AutoCreateGroup(by meta.Origin, name string) error {
	return c.autoCreateGroup(by, name, c.AdmitsGroup)
}

// AutoCreateKafkaGroup creates a group that a Kafka client has named, unless it exists.
func (c *Catalog) AutoCreateKafkaGroup(by meta.Origin, name string) error {
	return c.autoCreateGroup(by, name, c.admitsKafkaGroup)
}

func (c *Catalog) admitsKafkaGroup(name string) error {
	if c.Group(name) != nil {
		return nil
	}
	if err := meta.CheckAnyGroupName(name); err != nil || c.cfg.AutoCreateGroups {
		return err
	}
	// Kafka's clients give up at a refusal, and the group may have been created through another node a moment ago.
	if err := c.Refresh(); err != nil {
		return refusal.Busy.Errorf("whether group %s exists is not known here: %v", name, err)
	}
	if c.Group(name) != nil {
		return nil
	}
	return refusal.NoGroup.Errorf("group %s does not exist: Gantry runs with --auto-create-groups=false. "+
		"Create it with: gantry group create %[1]q", name)
}

func (c *Catalog) autoCreateGroup(by meta.Origin, name string, admits func(name string) error) error {
	by.Via = meta.ViaAutoCreate
	if err := admits(name); err != nil {
		c.recordRefusal(Event{By: by, Action: CreateGroup, Subject: name}, err)
		return err
	}
	if c.Group(name) != nil {
		return nil
	}
	if c.replica.Status().Leader == 0 {
		return refusal.ErrNoQuorum // the next heartbeat tries again
	}
	return c.PutGroup(Request{By: by}, name, func(*meta.GroupSettings) {})
}

// AdmitGroupTopic decides whether a retry or dead-letter topic may be made. These
// are exempt from the policy, so if there is a policy their group has to exist already, or
// anybody could get past it by naming a topic %DLQ%orders.
func (c *Catalog) AdmitGroupTopic(by meta.Origin, topic string) error {
	group, _ := meta.OwningGroup(topic)
	if c.Group(group) != nil || !c.hasPolicy() {
		return c.AutoCreateGroup(by, group)
	}
	err := refusal.Denied.Errorf("topic %.127s cannot be created: that name is for the group %.120s, which does not exist", topic, group)
	c.recordRefusal(Event{By: by, Action: CreateTopic, Subject: topic}, err)
	return err
}

// decideGroup takes a change to a group through admission. decide is given the request to pass on, and an
// event with the group as it is, which it completes.
func (c *Catalog) decideGroup(req Request, name string, decide func(Request, *Event) error) error {
	var e Event
	err := c.changeRow(req, rowName{c.state.groups.id, name}, func(req Request, revision uint64) ([]write, error) {
		e = Event{By: req.By, Subject: name, GroupBefore: c.Group(name)}
		if err := decide(req, &e); err != nil || req.DryRun != nil || reflect.DeepEqual(e.GroupBefore, e.GroupAfter) {
			return nil, err
		}
		if e.GroupAfter == nil {
			return c.withAuditLine(revision, e, c.state.groups.remove(name)), nil
		}
		return c.withAuditLine(revision, e, c.state.groups.put(name, e.GroupAfter)), nil
	})
	if req.DryRun == nil {
		c.recordRefusal(e, err)
	} else if err == nil && e.Action == CreateGroup {
		req.DryRun.groups++
	}
	return err
}

// DeleteGroup deletes a group's row. It is no error if it has none.
func (c *Catalog) DeleteGroup(req Request, name string) error {
	return c.decideGroup(req, name, func(_ Request, e *Event) error {
		e.Action = DeleteGroup
		return meta.CheckGroupNameFrom(req.By, name)
	})
}
