package catalog

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/catalog/plan"
)

// MaxCreations is how many topics [Catalog.CreateTopics] takes at once, and how many requests share an entry.
const MaxCreations = 256

// maxBatchTime is how long a change to many topics goes on checking them. It then releases the admission
// lock and leaves the rest for another call, so that a costly policy keeps no other change waiting.
const maxBatchTime = 100 * time.Millisecond

// CreateTopics does what PutTopic would for each of several new topics, with one sync
// for all. It stops at a refusal or after [maxBatchTime], and returns the outcomes of the topics that it created.
// Names in one call are not compared with each other for typos.
func (c *Catalog) CreateTopics(asked Request, changes []plan.TopicChange) (created []Outcome, err error) {
	var refused error
	var last Outcome
	by := asked.By
	c.compilePolicy()
	err = c.changeInSeries(asked, func(revision uint64) (series [][]write, _ error) {
		created, refused = nil, nil
		// Nothing is applied until the end, so the totals are carried as in dry runs.
		req := Request{By: by, DryRun: new(DryRunTotals)}
		began := time.Now()
		for _, change := range changes[:min(len(changes), MaxCreations)] {
			if len(created) > 0 && time.Since(began) > maxBatchTime {
				break
			}
			change.MustBeNew = true
			last = Outcome{Before: c.Topic(change.Name)}
			if i := slices.IndexFunc(created, func(o Outcome) bool { return o.After.Name == change.Name }); i >= 0 {
				last.Before = created[i].After
			}
			refused = c.planPut(revision, req, change, &last)
			if refused == nil {
				refused = c.checkPolicy(req, &last)
			}
			if refused != nil {
				break
			}
			req.DryRun.added.replace(nil, last.After)
			series = append(series, c.withAuditLine(revision, last.event(by, change.Name), c.topicWrites(revision, change.Name, &last)...))
			created = append(created, last)
			revision++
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
