package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/brokerrpc"
	"github.com/gantrymq/gantry/internal/message"
	"github.com/gantrymq/gantry/internal/meta"
	"github.com/gantrymq/gantry/internal/testkit"
)

type oneBroker struct{ Catalog }

func (oneBroker) Brokers() []*meta.Broker { return nil }

// Templates name Go fields, which the compiler does not check.
func TestTemplatesFindTheFieldsOfTheirPages(t *testing.T) {
	queues := assignment{Topics: []topicAssignment{{Topic: "orders", Queues: []brokerrpc.QueueLag{{}}}}}
	group := groupPage{Assignments: []assignment{queues}, Unassigned: queues, Rows: []brokerrpc.QueueLag{{}}}
	group.Group = &meta.Group{Name: "billing"}
	topic := &meta.Topic{Name: "orders", Placements: []meta.Placement{{Broker: "broker-a", ReadQueues: 1, WriteQueues: 1}}}
	detail := admin.TopicDetail{Topic: topic}
	detail.Queues = []brokerrpc.Queue{{Broker: "broker-a"}}
	detail.Queues[0].Next = 1
	stored := brokerrpc.BrowsedMessage{Broker: "broker-a", Topic: "orders"}
	stored.Record = new(message.Record)
	denied := &changeResult{DryRun: true, Denied: true}
	for name, c := range map[string]struct {
		data any
		want string
	}{
		"overview": {overview{
			Alerts: []alert{{Title: "an alert"}}, Charts: []chart{{Top: "2", Tooltips: []tooltip{{Text: "a tooltip"}}}},
		}, "a tooltip"},
		"message":   {messagePage{MessageDetail: brokerrpc.MessageDetail{BrowsedMessage: stored}}, "Download"},
		"group":     {group, "Held by nobody"},
		"topic":     {topicPage{TopicDetail: detail, QueueChart: queueChartOf(detail)}, `class="bars"`},
		"topicform": {topicForm{Topic: topic, Change: denied}, "would refuse"},
		"resize":    {topicForm{Topic: topic, Change: denied}, "would refuse"},
		"drop":      {dropPage{Name: "orders", Change: denied}, "would refuse"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		testkit.Must(t, r.ParseForm())
		rq := &request{Config: &Config{Catalog: oneBroker{}, Now: time.Now}, preferences: preferencesOf(r), r: r}
		tmpl, _, err := templateOf(name)
		testkit.Must(t, err)
		var html strings.Builder
		err = tmpl.Funcs(rq.funcs()).Funcs(map[string]any{"may": func(string, string) bool { return true }}).
			ExecuteTemplate(&html, "layout", page{Zone: rq.zone, Breadcrumbs: []link{{"Topics", "/topics"}}, Data: c.data})
		if err != nil || !strings.Contains(html.String(), c.want) {
			t.Errorf("%s does not show %q: %v", name, c.want, err)
		}
	}
}
