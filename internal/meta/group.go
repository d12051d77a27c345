package meta

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/refusal"
)

// MaxRetryQueues bounds a retry topic's queues. It is low because the policy does not check retry topics.
const MaxRetryQueues = 64

// A Group is a consumer group's row; its JSON and its numbers are part of the disk format.
type Group struct {
	Name          string `json:"name" row:"1"`
	GroupSettings `row:"2"`
	// MostRetryQueues is the highest that RetryQueues has been. A route with fewer queues would strand retries.
	MostRetryQueues int32     `json:"mostRetryQueues,omitempty" row:"3"`
	CreatedAt       time.Time `json:"createdAt" row:"4"`
	CreatedBy       Origin    `json:"createdBy" row:"5,shared"`
}

// GroupSettings is what an operator can set on a group.
type GroupSettings struct {
	Consume   bool `json:"consume" row:"1"`   // the group may read
	Broadcast bool `json:"broadcast" row:"2"` // it may do so in broadcast mode
	Notify    bool `json:"notify" row:"3"`    // members are told when others come and go
	// SkipConflicts lets a member pass over messages that only another member wants.
	SkipConflicts bool  `json:"skipConflicts,omitempty" row:"4"`
	RetryQueues   int32 `json:"retryQueues" row:"5"`
	MaxRetries    int32 `json:"maxRetries" row:"6"`
	// Extra holds settings that mean nothing to Gantry, for the tool that set them
	// to read back.
	Extra map[string]string `json:"extra,omitempty" row:"7"`
}

// toolGroups are the groups that mqadmin and the dashboard read as.
var toolGroups = []string{"TOOLS_CONSUMER", "SELF_TEST_C_GROUP"}

// DefaultGroupSettings returns the settings of a group that nobody has set up.
func DefaultGroupSettings() GroupSettings {
	return GroupSettings{Consume: true, Broadcast: true, Notify: true, RetryQueues: 1, MaxRetries: 16}
}

// IsToolGroup reports whether a group is one that tools read as, having no group of their own.
func IsToolGroup(name string) bool { return slices.Contains(toolGroups, name) }

// Check refuses settings that are out of range. The group's name is for the message.
func (s GroupSettings) Check(group string) error {
	const maxExtraBytes = 16 << 10
	extraBytes := 0
	for name, value := range s.Extra {
		extraBytes += len(name) + len(value)
	}
	switch {
	case s.RetryQueues < 0 || s.RetryQueues > MaxRetryQueues:
		return refusal.Invalid.Errorf("group %s cannot have %d retry queues: the count must be from 0 to %d",
			group, s.RetryQueues, MaxRetryQueues)
	case s.MaxRetries < 0:
		return refusal.Invalid.Errorf("group %s cannot have a maximum of %d retries", group, s.MaxRetries)
	case extraBytes > maxExtraBytes:
		return refusal.Invalid.Errorf("the settings of group %s take %d bytes, and the limit is %d", group, extraBytes, maxExtraBytes)
	}
	return nil
}
