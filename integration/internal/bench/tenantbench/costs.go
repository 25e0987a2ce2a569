package tenantbench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsperf"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// mostCost is what one request may cost at the large site, where it costs 1 at the small one.
const mostCost = 1.3

// timed is work that says how long the part of it took that counts. It checks its result outside that time.
type timed func(*site, context.Context) (time.Duration, error)

// cost sends one request at a time, to each site in turn. A run's figure is the mean of its requests.
func (b *bench) cost(perRun int, request timed) func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		var runs [2][]float64
		for range b.Runs {
			var totals [2]time.Duration
			for range perRun {
				for i, s := range b.sites {
					took, err := request(s, ctx)
					if err != nil {
						return fmt.Errorf("%s: %w", s.name, err)
					}
					totals[i] += took
				}
			}
			for i, total := range totals {
				runs[i] = append(runs[i], microsEach(total, perRun))
			}
		}
		b.addRow(name, "µs", runs, mostCost)
		return nil
	}
}

func (s *site) poll(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	page, err := s.nextPage(ctx)
	took := time.Since(began)
	if err == nil && (page.Version != s.version || page.More || len(page.Tenants) > 0) {
		err = fmt.Errorf("an idle poll at version %s got version %s and %d tenants", s.version, page.Version, len(page.Tenants))
	}
	return took, err
}

func (s *site) sign(ctx context.Context) (time.Duration, error) { return s.engine.Sign(ctx, 1) }

// onboardOne adds a tenant with a network. Its name sorts among the others, as a real one would.
func (s *site) onboardOne(ctx context.Context) (time.Duration, error) {
	s.onboarded++
	neighbour := s.tenants[rand.IntN(len(s.tenants))]
	began := time.Now()
	err := s.onboard(ctx, fmt.Sprint(neighbour.Name, "-", s.onboarded), s.size+s.onboarded, true)
	return time.Since(began), err
}

// onOneCore runs a measure with the DNS servers on one core, and the load on another. It restarts a server that is not
// there yet.
func (b *bench) onOneCore(measure func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, name string) (err error) {
		cores, err := machine.Split()
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, cores.Release()) }()
		for _, s := range b.sites {
			if s.dns != nil && s.dns.Config.Launcher != nil {
				continue
			}
			if _, err := s.restartDNSWith(ctx, cores.Launcher()); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		return measure(ctx, name)
	}
}

// load sends many requests, and returns how many were answered.
type load func(context.Context) (int, error)

// cpuRuns gives each site's server a load in turn, and returns its CPU for each request. A server is paused outside its turns,
// so that it has no spare time for work that the next turn would pay for.
func (b *bench) cpuRuns(ctx context.Context, profile string, prepare func(*site) (load, error)) (runs [2][]float64, err error) {
	servers := [2]*dnsserver.Server{b.sites[0].watchDNS(), b.sites[1].watchDNS()}
	for _, server := range servers {
		server.Pause()
		defer func() { err = errors.Join(err, server.Resume(context.WithoutCancel(ctx))) }()
	}
	for range b.Runs {
		for i, s := range b.sites {
			send, err := prepare(s)
			if err != nil {
				return runs, err
			}
			each, err := b.cpuOf(ctx, servers[i], send, fmt.Sprintf("%s-%d-tenants.pprof", profile, s.size))
			if err != nil {
				return runs, fmt.Errorf("%s: %w", s.name, err)
			}
			runs[i] = append(runs[i], each)
		}
	}
	return runs, nil
}

// cpuOf is one turn. It counts what the server does after its last reply too.
func (b *bench) cpuOf(ctx context.Context, server *dnsserver.Server, send load, profile string) (micros float64, err error) {
	runtime.GC()
	unix.Sync()
	defer server.Pause()
	if err := server.Resume(ctx); err != nil {
		return 0, err
	}
	saved := make(chan error)
	go func() { saved <- server.SaveProfile(ctx, "profile?seconds=1", filepath.Join(b.Profile, profile)) }()
	var requests int
	cpu, err := server.CPUDuring(func() (err error) {
		requests, err = send(ctx)
		return errors.Join(err, server.Settle(ctx))
	})
	return microsEach(cpu, requests), errors.Join(err, <-saved)
}

// queries asks for names that are drawn evenly from all tenants' zones.
func (b *bench) queries(ctx context.Context, name string) error {
	for _, s := range b.sites {
		lines := strings.Join(dnsload.Questions(s.tenants, b.questions), " A\n") + " A\n"
		if err := stack.WriteFile(filepath.Join(s.dir, "questions"), lines); err != nil {
			return err
		}
	}
	runs, err := b.cpuRuns(ctx, "queries", func(s *site) (load, error) {
		return func(ctx context.Context) (int, error) {
			result, err := dnsperf.Run(ctx, s.dns.Addr(), filepath.Join(s.dir, "questions"), b.queryTime, false)
			if err != nil {
				return 0, err
			}
			return result.Completed, result.Check(dnsload.MissOneIn)
		}, nil
	})
	if err != nil {
		return err
	}
	b.addRow(name, "µs", runs, mostCost)
	return nil
}

// updates also reports the mean of its runs. A large heap is collected so seldom that the median may leave that out.
func (b *bench) updates(ctx context.Context, name string) error {
	random := rand.New(rand.NewPCG(1, 1))
	runs, err := b.cpuRuns(ctx, "updates", func(s *site) (load, error) {
		signed, err := dnsload.SignUpdates(s.updaters(random), b.updatesPerLane)
		return func(ctx context.Context) (int, error) {
			flood, err := signed.Send(ctx, s.dns.Addr(), nil)
			if err != nil {
				return 0, err
			}
			return flood.Accepted, flood.Check(ctx, s.dns.Addr())
		}, err
	})
	if err != nil {
		return err
	}
	b.addRow(name, "µs", runs, mostCost)
	b.addRow("The same, as the mean of all runs", "µs", [2][]float64{{mean(runs[0])}, {mean(runs[1])}}, mostCost)
	return nil
}

// updaters returns the tenants in a new order, and without their last record. They are a multiple of the lanes, so that each
// stays in one lane, and its updates in order.
func (s *site) updaters(random *rand.Rand) []dnsload.Tenant {
	tenants := slices.Clone(s.tenants)
	random.Shuffle(len(tenants), func(i, j int) { tenants[i], tenants[j] = tenants[j], tenants[i] })
	for i := range tenants {
		tenants[i].Records--
	}
	return tenants[:len(tenants)-len(tenants)%dnsload.InFlight]
}

func mean(samples []float64) float64 {
	sum := 0.0
	for _, sample := range samples {
		sum += sample
	}
	return sum / float64(len(samples))
}
