package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestEachMutationStillFitsItsSource(t *testing.T) {
	for _, m := range mutations {
		source, err := m.apply("../../../..")
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), m.file, source, parser.SkipObjectResolution)
		}
		if err != nil {
			t.Errorf("%s: %v; put the mutation right, and run it with go run ./internal/simtest/simulator/mutate %[1]s", m.name, err)
		}
	}
}
