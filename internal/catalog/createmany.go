package catalog

import (
	"slices"
)

// MaxCreations is how many topics [Catalog.CreateTopics] takes at once. It keeps the
// gate closed for some tens of milliseconds.
const MaxCreations = 256

// CreateTopics does what PutTopic would for each of several new topics, with one sync
// for all. It stops at a refusal, and returns the outcomes of those that it created.
// One is not seen as a near miss of another.
func (c *Catalog) CreateTopics(by Origin, changes []TopicChange) (created []Outcome, err error) {
	var refused error
	var last Outcome
	err = c.changeInSeries(func(revision uint64) (series [][]write, _ error) {
		created, refused = nil, nil
		// Nothing is applied until the end, so the totals are carried as in dry runs.
		req := Request{By: by, DryRun: new(Rehearsal)}
		for _, change := range changes[:min(len(changes), MaxCreations)] {
			change.MustBeNew, last = true, Outcome{Before: c.Topic(change.Name)}
			if i := slices.IndexFunc(created, func(o Outcome) bool { return o.After.Name == change.Name }); i >= 0 {
				last.Before = created[i].After
			}
			if refused = c.put(revision, req, change, &last); refused == nil {
				refused = c.judge(req, &last)
			}
			if refused != nil {
				break
			}
			req.DryRun.added.replace(nil, last.After)
			series = append(series, c.audited(revision, last.event(by, change.Name), c.topicWrites(revision, change.Name, &last)...))
			created, revision = append(created, last), revision+1
		}
		return series, nil
	})
	if err != nil {
		return nil, err
	}
	if refused != nil {
		c.RecordRefusal(by, changes[len(created)].Name, last, refused)
	}
	return created, refused
}
