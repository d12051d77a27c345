package topics

import (
	"bytes"
	"slices"

	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/store"
)

// AdmitLightQueues checks a comma-separated list of light message queues against the naming rules and the broker's
// limit, and returns it sorted and without repeats.
func (tm *Manager) AdmitLightQueues(list []byte) ([]byte, error) {
	names := bytes.Split(bytes.TrimRight(list, ","), []byte(","))
	slices.SortFunc(names, bytes.Compare)
	names = slices.CompactFunc(names, bytes.Equal)
	limit := tm.maxLightQueues
	count := tm.store.LightQueues()
	nearLimit := count+len(names) > limit
	for _, name := range names {
		if err := meta.CheckLightName(string(name)); err != nil {
			return nil, refusal.BadMessage.Errorf("%v", err)
		}
		if nearLimit && tm.store.Topic(string(name)) == nil {
			count++
			if count > limit {
				return nil, refusal.Denied.Errorf("%s cannot be made: a broker may have %d light queues, which is the limit", name, limit)
			}
		}
	}
	return bytes.Join(names, []byte(",")), nil
}

// CreateLightQueues creates the named light message queues, unless they exist. The caller has admitted them.
func (tm *Manager) CreateLightQueues(names ...string) error {
	names = slices.DeleteFunc(names, func(name string) bool { return tm.store.Topic(name) != nil })
	if len(names) == 0 {
		return nil
	}
	return tm.store.ChangeTopics(store.TopicChanges{At: tm.now().UnixMilli(), AddLight: names})
}

// createLightQueue serves a consumer that comes before the queue's first message.
func (tm *Manager) createLightQueue(name string) (*store.Topic, error) {
	if err := meta.CheckLightName(name); err != nil {
		return nil, err
	}
	if _, err := tm.AdmitLightQueues([]byte(name)); err != nil {
		return nil, err
	}
	if err := tm.CreateLightQueues(name); err != nil {
		return nil, err
	}
	return tm.Topic(name)
}

// DropIdleLightQueues drops the light message queues that are empty and have been idle for the cluster's
// retention. That loses nothing: a queue that is created again continues from the offset where it ended, and
// a group with no offset in it starts at its beginning.
func (tm *Manager) DropIdleLightQueues() error {
	if tm.store.LightQueues() == 0 {
		return nil // without a walk over all topics
	}
	retention, _ := tm.catalog.Retention()
	idle := tm.store.IdleLightQueues(tm.now().UnixMilli() - retention.Age.Milliseconds())
	for names := range slices.Chunk(idle, maxTopicsPerCommand) {
		if err := tm.store.ChangeTopics(store.TopicChanges{At: tm.now().UnixMilli(), DropLight: names}); err != nil {
			return err
		}
	}
	return nil
}

// Parents returns the topics that hold a light message queue's messages.
func (tm *Manager) Parents(light *store.Topic) (parents []*store.Topic) {
	for _, id := range light.Parents {
		if t := tm.store.TopicByID(id); t != nil {
			parents = append(parents, t)
		}
	}
	return parents
}
