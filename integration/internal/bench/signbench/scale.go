package signbench

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// ScalePart is the name of Scale's rows.
const ScalePart = "engine-scale"

// Scale measures an onboarding, a signature and an idle poll on two hosts, of which one holds ten times as much.
func Scale(ctx context.Context, s Settings) error {
	// What is timed also grows a host. So each starts half of that short of its size, and passes it midway.
	writes, polls := s.size(600), s.size(3000)
	var sites [2]*crowd
	for i, size := range []int{s.size(10_000), s.size(1000)} {
		host, err := stack.StartHost(ctx, s.Host, filepath.Join(s.Dir, fmt.Sprint(ScalePart, "-", size)))
		if err != nil {
			return err
		}
		defer host.Close()
		s.Report.Progress("%s: filling a host with %d tenants and %d certificates", ScalePart, size, size+size/sparse)
		if sites[i], err = newCrowd(ctx, host, size, writes/2); err != nil {
			return err
		}
	}
	for _, m := range []struct {
		name  string
		total int
		once  func(*crowd, context.Context) (time.Duration, error)
	}{
		{"An idle poll of the feed", polls, (*crowd).poll},
		{"An onboarding", writes, (*crowd).onboard},
		{"A signature, P-256 CA", writes, (*crowd).sign},
	} {
		costs, err := alternate(ctx, sites, s.Runs, max(m.total/s.Runs, 1), m.once)
		if err != nil {
			return err
		}
		s.Report.Progress("%s: %s, the runs in µs: large %.0f, small %.0f", ScalePart, m.name, costs[0], costs[1])
		row := report.Row{Section: ScalePart, Measure: m.name, Unit: "µs", Target: report.AtMost(1.3)}
		for i, site := range sites {
			row.Values = append(row.Values,
				report.Value{Subject: report.Number(float64(site.size)) + " tenants", Number: report.Median(costs[i])})
		}
		row.Against = row.Values[1].Subject
		s.Report.Add(row)
	}
	for _, site := range sites {
		if err := site.catchUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

// alternate sends one request at a time, to each site in turn. It returns each site's mean of each run, in µs.
func alternate(
	ctx context.Context, sites [2]*crowd, runs, perRun int, once func(*crowd, context.Context) (time.Duration, error),
) (costs [2][]float64, err error) {
	for range runs {
		var took [2]time.Duration
		for range perRun {
			for i, site := range sites {
				d, err := once(site, ctx)
				if err != nil {
					return costs, err
				}
				took[i] += d
			}
		}
		for i, d := range took {
			costs[i] = append(costs[i], float64(d.Microseconds())/float64(perRun))
		}
	}
	return costs, nil
}
