package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/meta"
)

// maxChanges is how many of the latest changes the audit log keeps. Refusals have a bound of their
// own, so that no flood of them can push a change out.
const maxChanges = 10_000

// An Action is what an event of the audit log did, or was refused.
type Action string

// The actions. Their names are part of the disk format and of the HTTP API.
const (
	CreateTopic      Action = "topic.create"
	UpdateTopic      Action = "topic.update"
	ResizeTopic      Action = "topic.resize" // a later step of a resize; its start is an update
	PurgeTopic       Action = "topic.purge"
	DeleteTopic      Action = "topic.delete"
	CreateGroup      Action = "group.create"
	UpdateGroup      Action = "group.update"
	ResetGroup       Action = "group.reset"
	SkipGroup        Action = "group.skip"        // past one message
	RetireGroup      Action = "group.retire"      // of one of its subscriptions
	ResendGroup      Action = "group.resend"      // of dead letters
	AcknowledgeGroup Action = "group.acknowledge" // of messages that expired unread
	DeleteGroup      Action = "group.delete"
	ApplyPolicy      Action = "policy.apply"
	UpdateRetention  Action = "retention.update"
	ResumeExpiry     Action = "retention.resume"
	PutSetting       Action = "setting.put"
	DeleteSetting    Action = "setting.delete"
	UpdateBroker     Action = "broker.update"
	AddNode          Action = "node.add"
	RemoveNode       Action = "node.remove"
	BackUpNode       Action = "node.backup"
	RestoreNode      Action = "node.restore"
	RecoverNode      Action = "node.recover"
	UpgradeCluster   Action = "cluster.upgrade"
	CreateUser       Action = "user.create"
	UpdateUser       Action = "user.update"
	DeleteUser       Action = "user.delete"
	DenyAccess       Action = "access.deny" // always a refusal
)

// Actions lists every action.
var Actions = []Action{
	CreateTopic, UpdateTopic, ResizeTopic, PurgeTopic, DeleteTopic, CreateGroup, UpdateGroup, ResetGroup, SkipGroup,
	RetireGroup, ResendGroup, DeleteGroup, ApplyPolicy, PutSetting, DeleteSetting, UpdateBroker, AddNode, RemoveNode,
	BackUpNode, RestoreNode, RecoverNode, UpgradeCluster,
	AcknowledgeGroup, UpdateRetention, ResumeExpiry,
	CreateUser, UpdateUser, DeleteUser, DenyAccess,
}

func (a Action) verb() string {
	_, verb, _ := strings.Cut(string(a), ".")
	return verb
}

// An Event is a line of the audit log; its JSON and its numbers are part of the disk format.
type Event struct {
	// Revision is the catalog's when the event was last written.
	Revision uint64      `json:"revision" row:"1"`
	At       time.Time   `json:"at" row:"2"` // of a repeated refusal, the last time
	By       meta.Origin `json:"by" row:"3,shared"`
	Action   Action      `json:"action" row:"4,shared"`
	Subject  string      `json:"subject" row:"5"`
	// Message is why it was refused, or else any warnings and details.
	Message string   `json:"message,omitempty" row:"6"`
	Rules   []string `json:"rules,omitempty" row:"7"` // the rules that refused it, or else those that warned

	// In a refusal, TopicAfter and GroupAfter are what was asked for, if the request got that far.
	TopicBefore *meta.Topic `json:"topicBefore,omitempty" row:"8"`
	TopicAfter  *meta.Topic `json:"topicAfter,omitempty" row:"9"`
	GroupBefore *meta.Group `json:"groupBefore,omitempty" row:"10"`
	GroupAfter  *meta.Group `json:"groupAfter,omitempty" row:"11"`

	Refusals int64     `json:"refusals,omitempty" row:"12"` // how often it was refused; 0 if it was done
	FirstAt  time.Time `json:"firstAt,omitzero" row:"13"`   // of a refusal
}

func (o *Outcome) event(by meta.Origin, name string) Event {
	e := Event{
		By: by, Action: o.Action, Subject: name, Message: strings.Join(o.Remarks(), "; "),
		TopicBefore: o.Before, TopicAfter: o.After,
	}
	if o.After == o.Before {
		e.TopicAfter = nil
	}
	var warned []string
	for _, f := range o.Findings {
		if f.Denies {
			e.Rules = append(e.Rules, f.Rule)
		} else {
			warned = append(warned, f.Rule)
		}
	}
	if e.Rules == nil {
		e.Rules = warned
	}
	return e
}

// withAuditLine adds to a change's rows its line in the audit log, so that neither is ever
// stored without the other.
func (c *Catalog) withAuditLine(revision uint64, e Event, writes ...write) []write {
	e.Revision = revision
	e.At = c.now()
	e.Subject, e.Message = truncate(e.Subject), truncate(e.Message)
	writes = append(writes, c.state.changes.put(fmt.Sprintf("%016x", revision), &e))
	c.state.mu.RLock()
	defer c.state.mu.RUnlock()
	// In a series, the changes before this one are not applied yet.
	earlier := int(revision - c.state.revision - 1)
	if oldest := min(len(c.state.changeKeys), maxChanges) + earlier - maxChanges; oldest >= 0 {
		writes = append(writes, c.state.changes.remove(c.state.changeKeys[oldest]))
	}
	return writes
}

// truncate bounds a text that may contain a client's input.
func truncate(text string) string {
	const maxBytes = 2048
	if len(text) > maxBytes {
		text = text[:maxBytes] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}

// noteChange keeps changeKeys up to date. It relies on changes being loaded, added and dropped oldest first.
func (s *state) noteChange(key string, _, e *Event) {
	if e != nil {
		s.changeKeys = append(s.changeKeys, key)
	} else if len(s.changeKeys) > 0 {
		s.changeKeys = s.changeKeys[1:]
	}
}

// Record adds to the audit log something that was done outside the catalog, or with
// err, refused there.
func (c *Catalog) Record(e Event, err error) error {
	if err != nil {
		c.recordRefusal(e, err)
		return err
	}
	if err := c.change(func(revision uint64) ([]write, error) { return c.withAuditLine(revision, e), nil }); err != nil {
		return fmt.Errorf("that was done, but is missing from the audit log: %v", err) //nolint:errorlint // it must not read as a refusal
	}
	return nil
}

// Audit returns the audit log, newest first.
func (c *Catalog) Audit() []*Event {
	_ = c.StoreRefusals() // if it fails, the counts are behind
	events := append(list(c.state, c.state.changes), list(c.state, c.state.refusals)...)
	slices.SortStableFunc(events, func(a, b *Event) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.Revision, a.Revision)) })
	return events
}
