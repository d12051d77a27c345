package topics

import (
	"cmp"
	"slices"

	"github.com/gantrymq/gantry/internal/command"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/store"
)

// maxTopicsPerCommand bounds the topics that one command in the log changes.
const maxTopicsPerCommand = 1024

// FollowCatalog copies the catalog's changes into the broker's own log, and
// returns once every change made before the call is in force here.
func (tm *Manager) FollowCatalog() error {
	wanted := tm.catalog.Revision()
	if tm.hasFollowed(wanted) {
		return nil
	}
	tm.changing.Lock()
	defer tm.changing.Unlock()
	// One command serves all the callers that waited for the lock together, though the catalog has moved on since.
	if tm.hasFollowed(wanted) {
		return nil
	}
	if err := tm.adoptLostTopics(); err != nil {
		return err
	}
	if damage := tm.store.Unreconciled(); damage != 0 {
		return tm.reconcile(damage)
	}
	followed := tm.store.CatalogRevision()
	names, through, complete := tm.catalog.ChangedSince(followed)
	if through <= followed {
		return nil
	}
	if !complete {
		names = tm.staleNames()
	}
	changes, err := tm.copyTopics(names, false)
	if err != nil {
		return err
	}
	return tm.finish(changes, through)
}

func (tm *Manager) hasFollowed(revision uint64) bool {
	return tm.store.CatalogRevision() >= revision && tm.store.Unreconciled() == 0
}

// reconcile copies every topic anew, since a damaged log may have lost a change to any of them.
func (tm *Manager) reconcile(damage command.Position) error {
	// A catalog that is behind would drop the topics that it has yet to hear of.
	if err := tm.catalog.Refresh(); err != nil && tm.catalog.Revision() < tm.store.CatalogRevision() {
		return err
	}
	through := tm.catalog.Revision()
	changes, err := tm.copyTopics(tm.catalogNames(), true)
	if err == nil {
		// This gives their names to the topics that the store knew only by id, before any is dropped for its name.
		err = tm.storeCopies(changes)
	}
	if err == nil {
		changes, err = tm.copyTopics(tm.copiedNames(), false)
	}
	if err != nil {
		return err
	}
	changes.Reconciles = damage
	return tm.finish(changes, through)
}

// copyTopics makes the named topics as the catalog has them, and returns the last changes for the caller
// to store. Unless anew is set, it leaves a topic that has the catalog's revision.
func (tm *Manager) copyTopics(names []string, anew bool) (store.TopicChanges, error) {
	slices.Sort(names)
	changes := store.TopicChanges{At: tm.now().UnixMilli()}
	for _, name := range slices.Compact(names) {
		have, want := tm.store.Topic(name), tm.catalog.Topic(name)
		switch p, placed := want.On(tm.catalog.BrokerName()); {
		case !placed && have != nil:
			changes.Drop = append(changes.Drop, name)
			tm.notifyDrop(name)
		case placed && (anew || have == nil || have.Revision != want.Revision):
			changes.Put = append(changes.Put, localCopy(want, p, changes.At))
		}
		if len(changes.Drop)+len(changes.Put) == maxTopicsPerCommand {
			if err := tm.storeCopies(changes); err != nil {
				return changes, err
			}
			changes.Drop, changes.Put = nil, nil
		}
	}
	return changes, nil
}

// finish stores the last changes up to a revision of the catalog.
func (tm *Manager) finish(changes store.TopicChanges, through uint64) error {
	own := tm.catalog.Broker(tm.catalog.BrokerName())
	changes.CatalogRevision = through
	changes.Closed = own.Leaving() && own.State != meta.RedirectingProducers
	return tm.storeCopies(changes)
}

func (tm *Manager) catalogNames() (names []string) {
	for _, t := range tm.catalog.UnsortedTopics() {
		names = append(names, t.Name)
	}
	return names
}

// staleNames names the topics of which the broker's copy may differ from the catalog. Among a million, it is
// much quicker to find those than to sort all the names.
func (tm *Manager) staleNames() []string {
	return slices.DeleteFunc(append(tm.catalogNames(), tm.copiedNames()...), func(name string) bool {
		have, want := tm.store.Topic(name), tm.catalog.Topic(name)
		_, placed := want.On(tm.catalog.BrokerName())
		return !placed && have == nil || placed && have != nil && have.Revision == want.Revision
	})
}

// copiedNames names the broker's copies of the catalog's topics.
func (tm *Manager) copiedNames() (names []string) {
	for _, t := range tm.store.Topics() {
		if !t.Local() {
			names = append(names, t.Name)
		}
	}
	return names
}

// localCopy returns the store's version of a topic that has a placement on this broker.
func localCopy(row *meta.Topic, p meta.Placement, nowMillis int64) store.Topic {
	return store.Topic{
		ID:            cmp.Or(p.ID, row.ID),
		Name:          row.Name,
		Revision:      row.Revision,
		Retention:     row.Retention,
		ReadQueues:    p.ReadQueues,
		WriteQueues:   p.WriteQueues,
		Readable:      p.Perm.Has(meta.PermRead),
		Writable:      p.Perm.Has(meta.PermWrite),
		SingleQueue:   p.In(meta.SingleQueue),
		SealedFrom:    sealedFrom(p),
		FirstOffsets:  p.FirstOffsets,
		InitialGroups: p.InitialGroups,
		Broadcasters:  inheritedBroadcasters(p, nowMillis),
	}
}

// sealedFrom returns the [store.Topic.SealedFrom] of a placement.
func sealedFrom(p meta.Placement) int32 {
	if p.In(meta.Draining) && p.Resize.Sealed {
		return p.Resize.To.Read
	}
	return 0
}

// inheritedBroadcasters returns the broadcasting members that a topic's new placement starts with.
func inheritedBroadcasters(p meta.Placement, nowMillis int64) (members []*store.Broadcaster) {
	for _, m := range p.Broadcasters {
		members = append(members, &store.Broadcaster{Group: m.Group, ClientID: m.ClientID, SeenAt: nowMillis})
	}
	return members
}

// OnDrop calls listener with each topic that [Manager.FollowCatalog] is about to drop, until stop is called.
// There is one listener at a time.
func (tm *Manager) OnDrop(listener func(topic string)) (stop func()) {
	tm.dropListener.Store(&listener)
	return func() { tm.dropListener.CompareAndSwap(&listener, nil) }
}

func (tm *Manager) notifyDrop(topic string) {
	if listener := tm.dropListener.Load(); listener != nil {
		(*listener)(topic)
	}
}
