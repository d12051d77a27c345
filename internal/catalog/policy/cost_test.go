package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// repeated applies a step to a value, named v, again and again, and then tests it.
func repeated(value, step string, times int, test string) string {
	return "[" + value + "]" + strings.Repeat(".map(v, "+step+")", times) + ".all(v, " + test + ")"
}

var limitError = regexp.MustCompile(`^the rule could not be evaluated: .*(cost|memory) limit`)

func TestARunawayRuleIsStoppedByALimitAndDenies(t *testing.T) {
	const text = "topic.description"
	for name, require := range map[string]string{
		"nested loops":       strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(i, ", 10) + "true" + strings.Repeat(")", 10),
		"doubling a string":  repeated(text, "v + v", 40, "v != ''"),
		"squaring a string":  repeated(text, "v.replace('', v)", 3, "v != ''"),
		"one huge replace":   repeated(text, "v + v", 6, "v.replace('', v) != ''"),
		"one huge join":      repeated(text, "v + v", 4, "v.split('').join(v) != ''"),
		"doubling a list":    repeated("[1]", "v + v", 40, "!(2 in v)"),
		"nesting a list":     repeated("[1]", "[v, v]", 40, "v == v"),
		"formatting a nest":  repeated("[1]", "[v, v]", 40, "'%s'.format([v]) != ''"),
		"a huge regex":       repeated(text, "v + v", 6, "!v.matches('"+strings.Repeat(".{1000}", 100)+"b')"),
		"a regex that grows": repeated("'.{1000}'", "v + v", 10, "!"+text+".matches(v)"),
		"a regex in a loop":  text + ".split('').all(c, !" + text + ".matches('.{0,900}b'))",
	} {
		t.Run(name, func(t *testing.T) {
			p, err := Parse("policy.yaml", fmt.Appendf(nil, "%s    require: %q", oneRule, require))
			if err != nil {
				if !strings.Contains(err.Error(), "limit") {
					t.Fatal(err)
				}
				return // stopped sooner still
			}
			got := p.Evaluate(creating(Topic{Description: strings.Repeat("a", 1024)}), Cluster{})
			if verdict(got) != "r" || !limitError.MatchString(got[0].Message) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestRulesAndMessagesShareOneBudget(t *testing.T) {
	loops := strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(i, ", 3) + "topic.queues == 0" + strings.Repeat(")", 3)
	for name, rule := range map[string]string{
		"conditions":        fmt.Sprintf("require: %q", loops),
		"messages":          fmt.Sprintf("require: 'false', message: %q", "{{"+loops+"}}"),
		"rules that fail":   fmt.Sprintf("require: %q", repeated("[1]", "v + v", 20, "!(2 in v)")),
		"trivial templates": fmt.Sprintf("require: 'false', message: %q", strings.Repeat("{{''}}", 200)),
	} {
		t.Run(name, func(t *testing.T) {
			const rules = 50
			p, err := Parse("policy.yaml", fmt.Appendf(nil, "rules: [{name: r, action: warn, %s}]", rule))
			if err != nil {
				t.Fatal(err)
			}
			p.rules = slices.Repeat(p.rules, rules) // compiling each copy would be most of the test's time
			got := p.Evaluate(creating(Topic{}), Cluster{})
			if len(got) == 0 || len(got) == rules {
				t.Fatalf("got %d findings", len(got))
			}
			if last := got[len(got)-1]; !last.Denies || last.Message != notEvaluated+errOverBudget.Error() {
				t.Errorf("the last finding is %+v", last)
			}
		})
	}
}

func TestTheBoundsLeaveRoomForOrdinaryRulesOnTheLargestTopic(t *testing.T) {
	change := creating(Topic{Name: strings.Repeat("a", 127), Description: strings.Repeat("d", 1024), Labels: map[string]string{}})
	for i := range 32 {
		change.Topic.Labels[fmt.Sprintf("%063d", i)] = strings.Repeat("v", 128)
	}
	change.Topic.Attributes = change.Topic.Labels
	for i := range 1000 {
		change.Usage.GroupNames = append(change.Usage.GroupNames, fmt.Sprint("order_consumer_", i))
	}
	for _, require := range []string{
		"topic.name.matches('^[a-z][a-z0-9_]{2,126}$') && topic.description.matches('^.{1,1000}')",
		"topic.labels.all(k, k.matches('^[0-9a-z]{1,63}$') && topic.labels[k].lowerAscii() != '')",
		"usage.groupNames.all(g, g.startsWith('order_')) && !('audit' in usage.groupNames)",
		"usage.groupNames.filter(g, g.endsWith('0')).size() == 100",
		"usage.groupNames.join(', ') != '' && topic.description.replace('d', 'ee') != ''",
	} {
		if got := ruleOf(t, fmt.Sprintf("require: %q", require)).Evaluate(change, Cluster{}); got != nil {
			t.Errorf("%s: %v", require, got)
		}
	}
}

func TestALiteralPatternJudgesLikeAComputedOneAndIsCompiledOnce(t *testing.T) {
	literal := ruleOf(t, `require: topic.name.matches('^[a-z_]{3,9}$') && matches(topic.name, '^o')`)
	computed := ruleOf(t, `require: topic.name.matches('^[a-z_]' + '{3,9}$') && matches(topic.name, '^' + 'o')`)
	allocations := map[*Policy]float64{}
	for name, allowed := range map[string]bool{"orders": true, "Orders": false, "o": false, "sales": false} {
		for _, p := range []*Policy{literal, computed} {
			allocations[p] += testing.AllocsPerRun(1, func() {
				if got := p.Evaluate(creating(Topic{Name: name}), Cluster{}); (got == nil) != allowed {
					t.Errorf("%s: got %v, want allowed to be %v", name, got, allowed)
				}
			})
		}
	}
	if allocations[literal] > allocations[computed]/2 {
		t.Errorf("literal patterns took %v allocations, and computed ones %v", allocations[literal], allocations[computed])
	}
}
