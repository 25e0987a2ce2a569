package etcd_test

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
)

// initial is what each register holds at first.
const initial = "initial"

// outcome is what a client learns of an operation.
type outcome int

const (
	applied outcome = iota // NOERROR
	failed                 // NXRRSET
	unknown                // SERVFAIL, or no reply
)

// operation is one update of a register, which is a name with one TXT record. With expect alone it is a read, with
// value alone a write, and with both a compare-and-set. No two operations have the same value.
type operation struct {
	register, expect, value string
	outcome                 outcome
	called, returned        time.Duration
}

var registerModel = porcupine.Model{
	Init: func() any { return initial },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(operation)
		holds := op.expect == "" || op.expect == state
		if holds && op.value != "" {
			state = op.value
		}
		return holds == (op.outcome == applied), state
	},
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byRegister := map[string][]porcupine.Operation{}
		for _, op := range history {
			register := op.Input.(operation).register
			byRegister[register] = append(byRegister[register], op)
		}
		return slices.Collect(maps.Values(byRegister))
	},
}

// check says whether a history is linearizable. committed is the values that were ever written, as the zone shows at
// the end. An unknown operation that is among them took effect at some time after its call, and any other did nothing.
func check(history []operation, committed map[string]bool) porcupine.CheckResult {
	var ops []porcupine.Operation
	for _, op := range history {
		if op.outcome == unknown {
			if !committed[op.value] {
				continue
			}
			op.outcome, op.returned = applied, math.MaxInt64
		}
		ops = append(ops, porcupine.Operation{Input: op, Call: int64(op.called), Return: int64(op.returned)})
	}
	return porcupine.CheckOperationsTimeout(registerModel, ops, 0) // with no time limit
}

func TestTheCheckerTellsGoodHistoriesFromBad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		history []operation
		want    porcupine.CheckResult
	}{
		"a read of a write":       {[]operation{{value: "a"}, {expect: "a"}}, porcupine.Ok},
		"a stale read":            {[]operation{{value: "a"}, {expect: initial}}, porcupine.Illegal},
		"a stale refusal":         {[]operation{{value: "a"}, {expect: "a", outcome: failed}}, porcupine.Illegal},
		"two winners":             {[]operation{{expect: initial, value: "a"}, {expect: initial, value: "b"}}, porcupine.Illegal},
		"an unknown that is late": {[]operation{{value: "a", outcome: unknown}, {expect: initial}, {expect: "a"}}, porcupine.Ok},
		"an unknown that is lost": {[]operation{{value: "lost", outcome: unknown}, {expect: initial}}, porcupine.Ok},
		"an unknown done twice": {
			[]operation{{value: "a", outcome: unknown}, {expect: "a", value: "b"}, {expect: "a"}}, porcupine.Illegal,
		},
		"an unknown past its prerequisite": {
			[]operation{{expect: initial, value: "a", outcome: unknown}, {expect: initial, value: "b"}}, porcupine.Illegal,
		},
	} {
		for i := range c.history {
			c.history[i].called, c.history[i].returned = time.Duration(2*i), time.Duration(2*i+1)
		}
		assert.Equal(t, c.want, check(c.history, map[string]bool{"a": true, "b": true}), name)
	}
}
