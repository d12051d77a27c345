package httpapi

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
)

func (s *server) auditRoutes() {
	route(s, "GET /audit", huma.Operation{OperationID: "listEvents", Summary: "List the audit log, newest first"}, s.listEvents)
}

func (s *server) listEvents(ctx context.Context, in *struct {
	Paging
	Subject string    `query:"subject" doc:"Only events about the topic, group or file of this name."`
	Action  string    `query:"action" doc:"Such as topic.create, or topic for all actions on topics."`
	Refused string    `query:"refused" enum:"true,false" doc:"Only refusals, or only changes."`
	Since   time.Time `query:"since" doc:"Only events from this time on."`
}) (api.Page[api.Event], error) {
	q := admin.AuditQuery{Subject: in.Subject, Action: in.Action, Since: in.Since, Cursor: in.Cursor, Limit: in.Limit}
	if in.Refused != "" {
		q.Refused = new(in.Refused == "true")
	}
	page, err := s.operator(ctx).Audit(q)
	return pageOf(page, s.eventOf), err
}

func (s *server) eventOf(e *catalog.Event) api.Event {
	return api.Event{
		At: e.At, By: api.Origin(e.By), Action: string(e.Action), Subject: e.Subject, Message: e.Message, Rules: e.Rules,
		Refusals: e.Refusals, FirstAt: e.FirstAt,
		Before: s.snapshotOf(e.TopicBefore, e.GroupBefore), After: s.snapshotOf(e.TopicAfter, e.GroupAfter),
	}
}

func (s *server) snapshotOf(t *meta.Topic, g *meta.Group) *api.Snapshot {
	switch {
	case t != nil:
		return &api.Snapshot{Topic: topicOf(t)}
	case g != nil:
		return &api.Snapshot{Group: groupOf(g.Name, &g.GroupSettings)}
	}
	return nil
}
