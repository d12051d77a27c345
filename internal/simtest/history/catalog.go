package history

import (
	"math"

	"github.com/anishathalye/porcupine"
)

// A Verb is what a call asks of a row of the catalog.
type Verb string

// Create is refused if the row exists, and the others are refused if it does not.
const (
	Create Verb = "create"
	Read   Verb = "read"
	Update Verb = "update"
	Delete Verb = "delete"
)

// A CatalogCall is a request about a row, which holds a value that is never empty.
type CatalogCall struct {
	Span
	Node, Row string
	Verb      Verb
	Value     string // what a creation or an update writes
	Outcome   Outcome
	Found     string // the value that an acknowledged call found
}

// step returns whether a call fits the value of its row, and the value that it leaves.
func (call CatalogCall) step(value string) (fits bool, next string) {
	allowed := (value == "") == (call.Verb == Create)
	next = value
	if allowed && call.Verb != Read {
		next = call.Value
	}
	switch call.Outcome {
	case Acknowledged:
		return allowed && call.Found == value, next
	case Refused:
		return !allowed, next
	}
	return true, next
}

var rowModel = porcupine.Model{
	Init: func() any { return "" },
	Step: func(value, call, _ any) (bool, any) { return call.(CatalogCall).step(value.(string)) },
}

// checkCatalog requires each row's calls to be linearizable. A call of unknown outcome never ends, so it can take
// effect at any later time. To take effect after all others is the same as never.
func (c *checker) checkCatalog() {
	byRow := map[string][]porcupine.Operation{}
	for _, call := range c.Catalog {
		op := porcupine.Operation{Input: call, Call: int64(call.Began), Return: int64(call.Ended)}
		if call.Outcome == Unknown {
			op.Return = math.MaxInt64
		}
		byRow[call.Row] = append(byRow[call.Row], op)
	}
	for row, ops := range byRow {
		if !porcupine.CheckOperations(rowModel, ops) {
			c.report(NotLinearizable, "no order explains the %d calls about %s", len(ops), row)
		}
	}
}
