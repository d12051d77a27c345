package admin

import (
	"slices"

	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/refusal"
)

// Route returns a topic as clients should see it.
func (a *Admin) Route(name string) (*catalog.Topic, error) {
	t := a.Topic(name)
	if t == nil {
		return nil, refusal.NoTopic.Errorf("topic %.127s does not exist", name)
	}
	if drainedAt := a.drainedAt.Load(); drainedAt == 0 || t.Revision > drainedAt {
		return t, nil
	}
	drained := *t
	drained.Placements = slices.Clone(t.Placements)
	for i := range drained.Placements {
		drained.Placements[i].Perm &^= catalog.PermWrite
	}
	return &drained, nil
}

// AdvertiseWrites shows or hides a broker's write permission in the routes of all
// its topics, and returns how many those are. Hiding it moves producers away,
// while sends that still arrive are taken. That lasts until a restart, which is
// what it usually prepares for, and for each topic until it is next changed.
func (a *Admin) AdvertiseWrites(brokerName string, shown bool) int {
	if brokerName != a.catalog.BrokerName() {
		return 0
	}
	if shown {
		a.drainedAt.Store(0)
	} else {
		a.drainedAt.Store(a.catalog.Revision())
	}
	return len(a.Topics())
}
