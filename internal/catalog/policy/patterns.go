package policy

import (
	"math"
	"regexp"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// maxKeptStates bounds the memory of a pattern that is kept compiled.
const maxKeptStates = 1024

// patterns has the number of states of each regular expression that one expression spells out. Those are compiled
// once, with the expression. CEL would do so for every call, which would be most of the time that it takes to check
// all topics.
type patterns map[string]int

// matcher returns what is to carry out a call of matches: the general function, unless the pattern is a literal.
func (p patterns) matcher(call interpreter.InterpretableCall, general functions.FunctionOp) functions.FunctionOp {
	literal, ok := call.Args()[1].(interpreter.InterpretableConst)
	if !ok {
		return general
	}
	text, ok := literal.Value().(types.String)
	states, err := types.RegexProgramSize(string(text))
	if !ok || err != nil || states > maxKeptStates {
		return general
	}
	compiled, err := regexp.Compile(string(text))
	if err != nil {
		return general
	}
	p[string(text)] = states
	return func(args ...ref.Val) ref.Val {
		if subject, ok := args[0].(types.String); ok {
			return types.Bool(compiled.MatchString(string(subject)))
		}
		return general(args...)
	}
}

// cost predicts the cost of a call of matches. It is the same whether or not the pattern is kept.
func (p patterns) cost(args []ref.Val) uint64 {
	text, _ := args[1].Value().(string)
	if len(text) > maxExpressionBytes {
		return math.MaxUint32
	}
	states, kept := p[text]
	if !kept {
		states, _ = types.RegexProgramSize(text) // the call reports a bad one
	}
	// Compiling a state is about as much work as trying it on this many bytes.
	const compiling = 20
	return 1 + uint64(states)*(compiling+sizeOf(args[0]))/workPerCost
}
