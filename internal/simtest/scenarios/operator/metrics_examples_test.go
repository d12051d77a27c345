package operator

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/gantrymq/gantry/internal/broker/group"
	"github.com/gantrymq/gantry/internal/node"
	. "github.com/gantrymq/gantry/internal/simtest/harness"
	"github.com/gantrymq/gantry/internal/testkit"
)

// everyMetric scrapes a leader that has some of everything, and adds what Prometheus does.
func everyMetric(t *testing.T) Metrics {
	t.Helper()
	c, s := StartFirstBroker(t)
	time.Sleep(time.Minute + time.Second) // for the first scrub
	s.PutTopicWithRetention("ticks", "1s")
	s.Commit("idlers", "ticks", 0, 0)
	s.Put("ticks", 0, "expires unread")
	s.PutTopic("orders", 1)
	old := s.NewMember("old", BeforeDeploy)
	s.NewMember("new", AfterDeploy)
	s.Store("orders", "timer", Delayed(time.Hour))
	s.Store("orders", "half", HalfMessage())
	WantOK(t, s.Call(SendBack(s.Store("orders", "a", Tagged("a")), Fields{"delayLevel": -1})))
	s.Store("orders", "b", Tagged("b"))
	old.Read(0)
	s.WantMetric(1, "gantry_held_queues", "consumer_group", "billing")
	s.WantMetric(1, "gantry_group_problems", "kind", group.SubscriptionConflict)
	s.WantMetric(1, ExpiredMetric)
	all := s.Scrape()

	// Only now, since with two voters the lead could move, and the members would be gone.
	c.Join("broker-a")
	Eventually(t, "the leader reports a replica", func() bool {
		replicated := c.Leader().Scrape()
		maps.Copy(replicated, all)
		all = replicated
		return len(all["gantry_replica_live"]) > 0
	})
	const expiry = "gantry_tls_expiry_timestamp_seconds"
	Want(t, "series of "+expiry+" without TLS", len(all[expiry]), 0)
	all[expiry] = StartNode(t, func(cfg *node.Config) {
		cfg.TLSCertFile, cfg.TLSKeyFile = testkit.NewAuthority(t).Issue(t.TempDir(), time.Now().Add(Day), "127.0.0.1")
		cfg.TLSPermissive = true
	}).Scrape()[expiry]
	all["up"] = []Series{{Labels: map[string]string{}}}
	for _, found := range all {
		for _, one := range found {
			one.Labels["job"], one.Labels["instance"] = "gantry", "a"
		}
	}
	return all
}

var (
	selectorPattern = regexp.MustCompile(`\b([a-z]\w*)(?:\{([^}]*)\}|(\s*\()?)`)
	matcherPattern  = regexp.MustCompile(`(\w+)(=~|!=|=)"([^"]*)"`)
	groupingPattern = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)`)
	rangePattern    = regexp.MustCompile(`\[[^]]*\]`)
	valuesPattern   = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	templatePattern = regexp.MustCompile(`\{\{(\w+)\}\}|\$labels\.(\w+)`)
	namePattern     = regexp.MustCompile("`([a-z_]+)`")
)

// checkQuery knows as much PromQL as the examples use. It checks the metrics, their labels, the
// values that are spelt out, and the labels that a text about the result names.
func checkQuery(t *testing.T, all Metrics, query, text string) {
	t.Helper()
	var grouped, named []string
	for _, m := range groupingPattern.FindAllStringSubmatch(query, -1) {
		grouped = append(grouped, strings.Split(m[1], ", ")...)
		if strings.HasPrefix(m[0], "by") && named == nil {
			named = grouped
		}
	}
	metrics := 0
	for _, m := range selectorPattern.FindAllStringSubmatch(rangePattern.ReplaceAllString(groupingPattern.ReplaceAllString(query, ""), ""), -1) {
		name, isCall := m[1], m[3] != ""
		if isCall || name == "and" || name == "unless" {
			continue
		}
		metrics++
		if len(all[name]) == 0 {
			t.Errorf("there is no %s for %s", name, query)
			continue
		}
		labels, needed := all[name][0].Labels, slices.Clone(grouped)
		for _, matcher := range matcherPattern.FindAllStringSubmatch(m[2], -1) {
			label, value := matcher[1], matcher[3]
			needed = append(needed, label)
			if !strings.HasPrefix(value, "$") && len(all.Matching(name, label, value)) == 0 {
				t.Errorf("no %s has %s=%q, for %s", name, label, value, query)
			}
		}
		for _, label := range needed {
			if _, has := labels[label]; !has {
				t.Errorf("%s has no label %s, for %s", name, label, query)
			}
		}
		if named == nil {
			named = slices.Collect(maps.Keys(labels))
		}
	}
	Want(t, query+" names a metric", metrics > 0, true)
	for _, m := range templatePattern.FindAllStringSubmatch(text, -1) {
		if !slices.Contains(named, m[1]+m[2]) {
			t.Errorf("the result of %s has no label for %s", query, m[0])
		}
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return data
}

func TestAlertsDashboardAndManualNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	Bubble(t, func(t *testing.T) {
		all := everyMetric(t)
		checkAlerts(t, all)
		checkDashboard(t, all)
		checkManual(t, all)
	})
}

func checkAlerts(t *testing.T, all Metrics) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary, Description string }
			}
		}
	}
	Must(t, yaml.Unmarshal(readFile(t, "../../../../examples/monitoring/alerts.yaml"), &file))
	Want(t, "there are rules", len(file.Groups) > 0 && len(file.Groups[0].Rules) > 0, true)
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			checkQuery(t, all, rule.Expr, rule.Annotations.Summary+rule.Annotations.Description)
		}
	}
}

func checkDashboard(t *testing.T, all Metrics) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	Must(t, json.Unmarshal(readFile(t, "../../../../examples/monitoring/grafana.json"), &dashboard))
	Want(t, "there are panels", len(dashboard.Panels) > 0, true)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			m := valuesPattern.FindStringSubmatch(variable.Query)
			checkQuery(t, all, m[1], "{{"+m[2]+"}}")
		}
	}
	for _, panel := range dashboard.Panels {
		Want(t, panel.Title+" has a query", len(panel.Targets) > 0, panel.Type != "row")
		for _, target := range panel.Targets {
			checkQuery(t, all, target.Expr, target.LegendFormat)
		}
	}
}

// checkManual holds its tables to exactly the metrics and labels that there are.
func checkManual(t *testing.T, all Metrics) {
	served, listed := map[string][]string{}, map[string][]string{}
	for name, found := range all {
		if (strings.HasPrefix(name, "gantry_") || strings.HasPrefix(name, "rocketmq_")) && !strings.HasSuffix(name, "_bucket") {
			served[name] = slices.Sorted(maps.Keys(found[0].Labels))
		}
	}
	for line := range strings.Lines(string(readFile(t, "../../../../docs/reference/metrics.md"))) {
		if cells := strings.Split(line, "|"); strings.HasPrefix(line, "| `") {
			labels := []string{"cluster", "node_type", "node_id", "job", "instance"}
			for _, m := range namePattern.FindAllStringSubmatch(cells[2], -1) {
				labels = append(labels, m[1])
			}
			name := strings.Trim(cells[1], " `")
			listed[name] = slices.Sorted(slices.Values(labels))
			Want(t, "the labels of "+name, served[name], listed[name])
		}
	}
	for name := range served {
		Want(t, name+" is in the manual", listed[name] != nil, true)
	}
}
