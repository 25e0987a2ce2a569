package site

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// recordingPlan returns a plan that creates the named tenants, and the names whose steps have run. That of "bad" fails.
func recordingPlan(s *session.Session, names ...string) (*Plan, *[]string) {
	plan, ran := &Plan{session: s}, new([]string)
	for _, name := range names {
		plan.Steps = append(plan.Steps, Step{Action: Create, Kind: KindTenant, Name: "tenants/" + name, run: func(context.Context) error {
			*ran = append(*ran, name)
			if name == "bad" {
				return errors.New("refused")
			}
			return nil
		}})
	}
	return plan, ran
}

func TestADryRunRunsNoStep(t *testing.T) {
	plan, ran := recordingPlan(&session.Session{DryRun: true}, "a")
	result, err := plan.CarryOut(t.Context())
	require.NoError(t, err)
	require.Equal(t, Result{Changed: true}, result)
	require.Empty(t, *ran)
}

func TestAPlanStopsAtTheFirstStepThatFails(t *testing.T) {
	plan, ran := recordingPlan(&session.Session{}, "a", "bad", "c")
	result, err := plan.CarryOut(t.Context())
	require.ErrorContains(t, err, "create tenants/bad: refused\n1 of 3 steps are done")
	require.Equal(t, Result{Done: 1, Changed: true}, result)
	require.Equal(t, []string{"a", "bad"}, *ran)
}

func TestWhatDestroysRecordsMustBeAskedFor(t *testing.T) {
	loss := Step{Action: Update, Name: "tenants/a", Loses: []string{"zone x"}}
	deletion := Step{Action: Delete, Name: "tenants/a"}
	for _, c := range []struct {
		step              Step
		options           Options
		complete, empties bool
		refusal           string
	}{
		{step: loss, complete: true, refusal: "tenants/a would lose zone x"},
		{step: loss, options: Options{Force: true}, complete: true},
		{step: loss, options: Options{Prune: true}, complete: true},
		{step: loss, options: Options{Force: true}, refusal: "may be cut off"},
		{step: deletion, options: Options{Prune: true}, refusal: "may be cut off"},
		{step: deletion, options: Options{Prune: true}, complete: true, empties: true, refusal: "would delete them all"},
		{step: deletion, options: Options{Prune: true, Force: true}, complete: true, empties: true},
	} {
		for _, dryRun := range []bool{false, true} {
			ran := false
			c.step.run = func(context.Context) error {
				ran = true
				return nil
			}
			s := &session.Session{DryRun: dryRun}
			plan := Plan{Steps: []Step{c.step}, session: s, options: c.options, fileIsComplete: c.complete, emptiesSite: c.empties}
			_, err := plan.CarryOut(t.Context())
			if c.refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.refusal)
			}
			require.Equal(t, c.refusal == "" && !dryRun, ran)
		}
	}
}
