package admin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/refusal"
)

// An AuditQuery asks for a page of the audit log. A zero field does not filter.
type AuditQuery struct {
	Subject string
	Action  string // such as topic.create, or topic for every action on topics
	Refused *bool
	Since   time.Time
	Cursor  string // the Next of the page before
	Limit   int    // at least 1
}

func (q *AuditQuery) covers(action catalog.Action) bool {
	return q.Action == "" || q.Action == string(action) || strings.HasPrefix(string(action), q.Action+".")
}

func (q *AuditQuery) matches(e *catalog.Event) bool {
	return (q.Subject == "" || q.Subject == e.Subject) && q.covers(e.Action) &&
		(q.Refused == nil || *q.Refused == (e.Refusals > 0)) && !e.At.Before(q.Since)
}

// An auditPosition is a place in the audit log that new events do not move. Refusals that were stored together can share
// a time and a revision, and are told apart by tieBreak.
type auditPosition struct {
	millis   int64
	revision uint64
	tieBreak int
}

const auditCursorFormat = "%d-%d-%d"

func (m auditPosition) olderThan(other auditPosition) bool {
	if m.millis != other.millis {
		return m.millis < other.millis
	}
	return m.revision < other.revision || m.revision == other.revision && m.tieBreak > other.tieBreak
}

// Audit returns a page of what the caller may see of the audit log, newest first.
func (o *Operator) Audit(q AuditQuery) (p Page[*catalog.Event], err error) {
	if err := o.caller.Check(auth.Observe, ""); err != nil {
		return p, err
	}
	if !slices.ContainsFunc(catalog.Actions, q.covers) {
		return p, refusal.Invalid.Errorf("there is no action %.80q; there are %s", q.Action, strings.Trim(fmt.Sprint(catalog.Actions), "[]"))
	}
	var after, mark, last auditPosition
	if _, err := fmt.Sscanf(q.Cursor, auditCursorFormat, &after.millis, &after.revision, &after.tieBreak); err != nil && q.Cursor != "" {
		return p, refusal.Invalid.Errorf("%.80q is not a cursor of the audit log", q.Cursor)
	}
	for _, e := range o.view().auditLog(o.catalog.Audit()) {
		mark.tieBreak++
		if mark.millis != e.At.UnixMilli() || mark.revision != e.Revision {
			mark = auditPosition{e.At.UnixMilli(), e.Revision, 0}
		}
		if !q.matches(e) {
			continue
		}
		p.Total++
		switch {
		case q.Cursor != "" && !mark.olderThan(after):
		case len(p.Items) < q.Limit:
			p.Items = append(p.Items, e)
			last = mark
		case p.Next == "":
			p.Next = fmt.Sprintf(auditCursorFormat, last.millis, last.revision, last.tieBreak)
		}
	}
	return p, nil
}

// record writes an audit line for an action that did not go through the catalog, or for its refusal if err is set, and
// returns err. A dry run is not recorded.
func (a *Admin) record(req catalog.Request, e catalog.Event, err error) error {
	e.By = req.By
	if req.DryRun != nil {
		return err
	}
	return a.catalog.Record(e, err)
}

// AuditLog returns all that the caller may see of the audit log, newest first.
func (o *Operator) AuditLog() ([]*catalog.Event, error) {
	if err := o.caller.Check(auth.Observe, ""); err != nil {
		return nil, err
	}
	return o.view().auditLog(o.catalog.Audit()), nil
}
