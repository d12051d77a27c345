package simulator

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/admin"
	"github.com/gantrymq/gantry/internal/catalog/plan"
	"github.com/gantrymq/gantry/internal/refusal"
	"github.com/gantrymq/gantry/internal/simtest/history"
)

func init() { workloads = append(workloads, workload{"catalog", 40, setUpCatalog}) }

// contestedTopic is the row of the catalog that the operators fight over. Its value is its description.
const contestedTopic = "contested"

// setUpCatalog has operators create, read, change and delete a topic, each through any node.
func setUpCatalog(r *round, _ *rand.Rand) error {
	for operator := range 2 {
		name, count := fmt.Sprint("operator-", operator), 0
		r.repeat(name, 2*time.Second, func(draw *rand.Rand) {
			// Two calls at one instant, so that one node's change may overtake the other's.
			calls, through := make([]history.CatalogCall, 2), make([]*machine, 2)
			for i := range calls {
				count++
				verb := pick(draw, history.Create, history.Create, history.Read, history.Update, history.Update, history.Delete)
				calls[i].Verb, through[i] = verb, pick(draw, r.machines()...)
				if verb == history.Create || verb == history.Update {
					calls[i].Value = fmt.Sprint(name, "-", count)
				}
			}
			_ = inParallel(len(calls), func(i int) error { return r.callCatalog(through[i], calls[i]) }) // the history has the outcomes
		})
	}
	r.finishWith("every node has read the catalog", func() (err error) {
		for _, m := range r.machines() {
			err = errors.Join(err, r.callCatalog(m, history.CatalogCall{Verb: history.Read}))
		}
		return err
	})
	return nil
}

// callCatalog makes a call and adds it to the history. It returns an error unless the catalog decided the call.
func (r *round) callCatalog(m *machine, call history.CatalogCall) error {
	var result admin.Result
	began := r.seen.Now()
	err := m.operate(func(ctx context.Context, o *admin.Operator) (err error) {
		result, err = changeTopic(ctx, o, call)
		return err
	})
	call.Span, call.Node, call.Row = r.seen.Since(began), m.IP, contestedTopic
	switch reason := refusal.ReasonOf(err); {
	// A follower stores a change, and then says that it cannot pass it on to the broker.
	case err == nil, result.Action != "" && strings.HasPrefix(err.Error(), "the change is stored"):
		call.Outcome, err = history.Acknowledged, nil
		if result.Before != nil {
			call.Found = result.Before.Description
		}
	case reason == refusal.Exists || reason == refusal.NoTopic:
		call.Outcome, err = history.Refused, nil
	// These changed nothing and saw nothing. If one did change the row, a later call finds a value that nobody wrote.
	case call.Verb == history.Read, errors.Is(err, errDown), errors.Is(err, refusal.ErrNoQuorum) && result.Action == "":
		return err
	default:
		call.Outcome = history.Unknown
		r.logf("the outcome of %+v is unknown: %v", call, err)
	}
	history.Add(r.seen, &r.seen.Catalog, call)
	return err
}

// changeTopic makes even a read by asking for a change, one that changes nothing. A plain read may be stale on a node
// that has no majority.
func changeTopic(ctx context.Context, o *admin.Operator, call history.CatalogCall) (admin.Result, error) {
	if call.Verb == history.Delete {
		result, _, err := o.DeleteTopic(ctx, admin.Options{}, contestedTopic)
		return result, err
	}
	change := plan.TopicChange{Name: contestedTopic, MustBeNew: call.Verb == history.Create, MustExist: call.Verb != history.Create}
	if call.Value != "" {
		change.Description = &call.Value
	}
	return o.PutTopic(ctx, admin.Options{}, change)
}
