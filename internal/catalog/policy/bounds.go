package policy

import (
	"errors"
	"fmt"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Rules run under the catalog's admission lock, so a runaway rule would stop every change.
// CEL's cost limit alone does not prevent that. It charges for a call only when the
// call is over, and it charges next to nothing for doubling a list.
const (
	maxExpressionBytes = 4096
	// maxCost stops an evaluation after about this many steps, some milliseconds.
	maxCost = 50_000
	// budget is what all evaluations for one change may cost together. None starts once it is spent.
	budget = 150_000
	// startCost is charged for each evaluation, since CEL counts a constant as free.
	startCost = 20
	// maxValueSize bounds each value, in items and tens of bytes.
	maxValueSize = 20_000
	// workPerCost is how many bytes copied, or regex states tried, make a step.
	workPerCost = 100
)

var errOverBudget = fmt.Errorf("the rules up to this one have used up the policy's cost budget of %d for one change; "+
	"make them fewer or simpler", budget)

// A costMeter counts the cost of checking one change.
type costMeter struct{ spent uint64 }

func (m *costMeter) evaluate(e *expression, vars variables) (ref.Val, error) {
	if m.spent >= budget {
		return nil, errOverBudget
	}
	value, details, err := e.program.Eval(vars)
	m.spent += startCost
	switch {
	case errors.As(err, new(interpreter.EvalCancelledError)):
		m.spent += maxCost
	case details != nil && details.ActualCost() != nil:
		m.spent += *details.ActualCost()
	}
	return value, err
}

func replaceCost(args []ref.Val) uint64 { return sizeOf(args[0]) * sizeOf(args[2]) / workPerCost }

func joinCost(args []ref.Val) uint64 {
	if len(args) == 1 {
		return 0
	}
	return sizeOf(args[0]) * sizeOf(args[1]) / workPerCost
}

func sizeOf(v ref.Val) uint64 {
	if sized, ok := v.(traits.Sizer); ok {
		size, _ := sized.Size().(types.Int)
		return uint64(size)
	}
	return 0
}

// bounds returns the options for one expression's program.
func bounds(env *cel.Env) []cel.ProgramOption {
	literals := patterns{}
	// These predict the cost of the calls whose work is the product of two arguments.
	productCosts := map[string]func(args []ref.Val) uint64{overloads.Matches: literals.cost, "replace": replaceCost, "join": joinCost}
	chargeMatch := func(args []ref.Val, _ ref.Val) *uint64 { return new(literals.cost(args)) }
	return []cel.ProgramOption{
		cel.CostLimit(maxCost),
		cel.MemoryLimit(maxValueSize),
		cel.CostTrackerOptions(cost.OverloadTracker(overloads.Matches, chargeMatch), cost.OverloadTracker(overloads.MatchesString, chargeMatch)),
		cel.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			call, ok := step.(interpreter.InterpretableCall)
			if !ok || productCosts[call.Function()] == nil {
				return step, nil
			}
			function, err := builtIn(env, call.Function())
			if call.Function() == overloads.Matches {
				function = literals.matcher(call, function)
			}
			return checkCostFirst(call, productCosts[call.Function()], function), err
		}),
	}
}

// builtIn returns CEL's own implementation of a function.
func builtIn(env *cel.Env, name string) (functions.FunctionOp, error) {
	bindings, err := env.Functions()[name].Bindings()
	if err != nil {
		return nil, err
	}
	original := bindings[slices.IndexFunc(bindings, func(o *functions.Overload) bool { return o.Operator == name })]
	return func(args ...ref.Val) ref.Val {
		switch {
		case original.Function != nil:
			return original.Function(args...)
		case args[0].Type().HasTrait(original.OperandTrait):
			return original.Binary(args[0], args[1])
		}
		return types.NoSuchOverloadErr()
	}, nil
}

// checkCostFirst returns a call that is not made if it alone would be over the limit.
func checkCostFirst(call interpreter.InterpretableCall, predict func([]ref.Val) uint64, function functions.FunctionOp) interpreter.InterpretableV2 {
	name := call.Function()
	return interpreter.NewCall(call.ID(), name, call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		if predict(args) > maxCost {
			// As CEL's own limits do, so that no || can get past it.
			panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded, Message: name + " would exceed the cost limit"})
		}
		return function(args...)
	})
}
