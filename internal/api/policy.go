package api

import "time"

// A Policy is the policy in force. If there is none, it has no rules and no file.
type Policy struct {
	File      TextFile  `json:"file,omitzero"`
	AppliedAt time.Time `json:"appliedAt,omitzero"`
	AppliedBy Origin    `json:"appliedBy,omitzero"`
	Rules     []Rule    `json:"rules" nullable:"false"`
	Error     string    `json:"error,omitempty" doc:"Why the stored policy cannot be used; it then refuses every change."`
}

// A PolicyResult is the policy that was put in force, or in a dry run would be.
type PolicyResult struct {
	Result
	Rules []Rule `json:"rules" nullable:"false"`
}

// A Rule is one rule of a policy.
type Rule struct {
	Name       string   `json:"name"`
	Operations []string `json:"operations" nullable:"false"`
	When       string   `json:"when,omitempty"`
	Require    string   `json:"require"`
	Message    string   `json:"message"`
	Action     string   `json:"action" doc:"deny or warn."`
}

// A PolicyCheck is a page of the topics that break a policy.
type PolicyCheck struct {
	Page[Breach]
	Refused int `json:"refused" doc:"How many topics, on all pages, break a rule that denies."`
}

// A Breach is the rules that a topic would break if it were created as it is now.
type Breach struct {
	Topic    string    `json:"topic"`
	Findings []Finding `json:"findings" nullable:"false"`
}
