package admin

import (
	"github.com/gantrymq/gantry/internal/policy"
)

// A Breach is the rules that an existing topic falls short of.
type Breach struct {
	Topic    string
	Findings []policy.Finding
}

// CheckPolicy returns the topics, by name, that a policy would refuse or warn of if
// they were created as they are now.
func (a *Admin) CheckPolicy(rules *policy.Policy) (breaches []Breach) {
	for _, t := range a.catalog.Topics() {
		if findings := a.catalog.JudgeAsNew(rules, t); len(findings) > 0 {
			breaches = append(breaches, Breach{t.Name, findings})
		}
	}
	return breaches
}
