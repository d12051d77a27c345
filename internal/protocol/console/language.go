package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
)

// inChinese maps every English text of the console to its Chinese. A test checks that none is missing.
var inChinese = sync.OnceValue(func() map[string]string { return textsOf("zh.json") })

func textsOf(name string) (texts map[string]string) {
	data, _ := files.ReadFile(name)
	if err := json.Unmarshal(data, &texts); err != nil {
		panic(fmt.Sprintf("%s: %v", name, err))
	}
	return texts
}

// t translates a text and fills in its blanks, which are all %s.
func (rq *request) t(text string, values ...any) string {
	if rq.language == chinese {
		text = cmp.Or(inChinese()[text], text)
	}
	filled := make([]any, len(values))
	for i, value := range values {
		filled[i] = value
		if reflect.ValueOf(value).CanInt() {
			filled[i] = number(value)
		}
	}
	if len(filled) == 0 {
		return text
	}
	return fmt.Sprintf(text, filled...)
}

// n is t for a text whose first blank is a count, and picks the singular or the plural. Chinese has one
// form, which is listed under the plural.
func (rq *request) n(count any, one, many string, values ...any) string {
	if number(count) == "1" && rq.language == english {
		many = one
	}
	return rq.t(many, append([]any{count}, values...)...)
}

// words has the label of each state, role and action that the broker names.
var words = map[string]string{
	"consumed": "Consumed", "unread": "Unread", "filtered": "Filtered out", "retrying": "Retrying", "dead": "Dead letter", "broadcast": "Broadcast",
	"sent": "Sent", "received": "Received", "transaction": "Transaction",
	"leader": "Leader", "follower": "Follower", "learner": "Learner", "none": "None",
	"joining": "Joining", "active": "Active", "diverting": "Diverting", "closed": "Closed", "drained": "Drained",
	"funnelling": "Funnelling", "announcing": "Announcing", "draining": "Draining",
	"deny": "Denies", "warn": "Warns", "create": "Create", "update": "Update", "delete": "Delete",
	"system": "Gantry", "auto-create": "Auto-create", "admin": "Admin client", "cli": "Command line", "http": "HTTP API",
	"console": "Console", "file": "File",
	"topic.create": "Create topic", "topic.update": "Update topic", "topic.resize": "Resize step", "topic.purge": "Purge topic",
	"topic.delete": "Delete topic", "group.create": "Create group", "group.update": "Update group", "group.reset": "Reset offsets",
	"group.retire": "Retire a subscription",
	"group.resend": "Resend dead letters", "group.skip": "Skip message", "group.delete": "Delete group", "policy.apply": "Apply policy",
	"setting.put": "Put setting", "setting.delete": "Delete setting", "broker.update": "Update broker",
	"node.add": "Add node", "node.remove": "Remove node", "node.backup": "Back up node", "node.restore": "Restore node",
	"node.recover":      "Recover node",
	"cluster.upgrade":   "Upgrade cluster",
	"group.acknowledge": "Acknowledge expired messages", "retention.update": "Change retention", "retention.resume": "Resume expiry",
	"user.create": "Create user", "user.update": "Update user", "user.delete": "Delete user", "access.deny": "Deny access",
}

func (rq *request) word(name any) string {
	text := fmt.Sprint(name)
	return rq.t(cmp.Or(words[text], text))
}
