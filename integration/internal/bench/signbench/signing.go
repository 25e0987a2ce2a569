package signbench

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// SigningPart is the name of Signing's rows.
const SigningPart = "signing"

// turns is how often each contender has the host within one run. Short turns spread the machine's drift over all.
const turns = 4

// contender is one kind of request to one mount.
type contender struct {
	// requests is how many one turn sends.
	requests int
	turn     func(ctx context.Context, n int) (time.Duration, error)
	rates    []float64
}

func (c *contender) value(subject string) report.Value {
	return report.MedianOf(subject, c.rates)
}

// Signing measures certificates a second, from the engine and from the built-in PKI of the same host.
func Signing(ctx context.Context, s Settings) error {
	host, err := stack.StartHost(ctx, s.Host, filepath.Join(s.Dir, SigningPart))
	if err != nil {
		return err
	}
	defer host.Close()
	if err := signWith(ctx, s, host, rsa3072, s.size(100), 0.9); err != nil {
		return err
	}
	return signWith(ctx, s, host, p256, s.size(300), 1)
}

// signWith races the two mounts with one kind of CA. With RSA, the engine's repeated requests join in.
func signWith(ctx context.Context, s Settings, host *stack.Host, kind keyKind, perTurn int, target float64) error {
	s.Report.Progress("%s: %s", SigningPart, kind.name)
	engine, site, err := newEngine(ctx, host, kind)
	if err != nil {
		return err
	}
	pki, err := newBuiltIn(ctx, site, kind)
	if err != nil {
		return err
	}
	ours, builtIn := &contender{requests: perTurn, turn: engine.sendNew}, &contender{requests: perTurn, turn: pki.sendNew}
	contenders := []*contender{ours, builtIn}
	var repeats *contender
	if kind == rsa3072 {
		if repeats, err = repeating(ctx, engine, s.size(400)); err != nil {
			return err
		}
		contenders = append(contenders, repeats)
	}
	if err := race(ctx, s.Runs, contenders); err != nil {
		return err
	}
	if err := errors.Join(engine.checkStored(ctx), pki.checkStored(ctx)); err != nil {
		return err
	}
	s.Report.Progress("%s: the runs: ours %.0f, built-in %.0f", SigningPart, ours.rates, builtIn.rates)
	s.Report.Add(report.Row{
		Section: SigningPart, Measure: "New certificates, " + kind.name + " CA", Unit: "/s",
		Values: []report.Value{ours.value("ours"), builtIn.value("built-in")}, Against: "built-in", Target: report.AtLeast(target),
	})
	if repeats != nil {
		s.Report.Progress("%s: the runs: repeated %.0f", SigningPart, repeats.rates)
		s.Report.Add(report.Row{
			Section: SigningPart, Measure: "Repeated requests, " + kind.name + " CA", Unit: "/s",
			Values: []report.Value{repeats.value("ours"), builtIn.value("built-in")}, Against: "built-in", Target: report.AtLeast(4),
		})
	}
	return nil
}

// repeating has n certificates signed, and returns the contender that asks for each of them again.
func repeating(ctx context.Context, engine *signer, n int) (*contender, error) {
	orders, err := engine.newOrders(ctx, n)
	if err != nil {
		return nil, err
	}
	turn := func(ctx context.Context, n int) (time.Duration, error) {
		return engine.send(ctx, engine.token, orders[:n])
	}
	_, err = turn(ctx, n)
	return &contender{requests: n, turn: turn}, err
}

// race gives each contender one turn to warm up, and then a rate for each run. Who goes first rotates.
func race(ctx context.Context, runs int, contenders []*contender) error {
	for _, c := range contenders {
		if _, err := c.turn(ctx, c.requests); err != nil {
			return err
		}
	}
	for run := range runs {
		took := map[*contender]time.Duration{}
		for turn := range turns {
			for i := range contenders {
				c := contenders[(run*turns+turn+i)%len(contenders)]
				d, err := c.turn(ctx, c.requests)
				if err != nil {
					return err
				}
				took[c] += d
			}
		}
		for c, d := range took {
			c.rates = append(c.rates, float64(turns*c.requests)/d.Seconds())
		}
	}
	return nil
}
