package dnsbench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsperf"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// costs is the runs of one workload: operations a second, and the server's CPU for each in microseconds.
type costs struct {
	rate, cpu  report.Samples
	operations map[string]int // of all runs, by server
}

func (b *bench) keep(c *costs, workload string, server *dnsserver.Server, rate float64, cpu time.Duration, operations int) {
	each := micros(cpu) / float64(operations)
	c.rate.Add(server.Name, rate)
	c.cpu.Add(server.Name, each)
	if c.operations == nil {
		c.operations = map[string]int{}
	}
	c.operations[server.Name] += operations
	b.Report.Progress("%s, %s: %s a second, %s µs of CPU each", workload, server.Name, report.Number(rate), report.Number(each))
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// profiled runs work, and saves a CPU profile of it if the server has a profiler. A later run replaces the file.
func (b *bench) profiled(ctx context.Context, server *dnsserver.Server, workload string, work func() error) error {
	// Neither our garbage nor what the last server left unwritten is to be cleared up during the work.
	runtime.GC()
	unix.Sync()
	saved := make(chan error)
	go func() {
		saved <- server.SaveProfile(ctx, fmt.Sprint("profile?seconds=", math.Ceil(b.length.Seconds())), b.profileFile(server, workload))
	}()
	return errors.Join(work(), <-saved)
}

func (b *bench) profileFile(server *dnsserver.Server, workload string) string {
	return filepath.Join(b.Profile, strings.NewReplacer(" ", "-", "×", "x", ",", "").Replace(workload+" "+server.Name)+".pprof")
}

func (b *bench) questionFile(server *dnsserver.Server) string {
	return filepath.Join(b.Dir, fmt.Sprint("questions-", server.Addr.Port()))
}

// queryLoad is a kind of questions, of which one in missOneIn is for a name that does not exist.
type queryLoad struct {
	name      string
	missOneIn int
	mode      dnsperf.Mode
}

var usualQueries = queryLoad{name: "queries", missOneIn: dnsload.MissOneIn}

// ask runs dnsperf with the server's questions: for a time, or each once if that is 0.
func (b *bench) ask(ctx context.Context, server *dnsserver.Server, workload queryLoad, length time.Duration) (dnsperf.Result, error) {
	address := server.Addr
	if workload.mode == dnsperf.TLS {
		address = server.TLSAddr
	}
	return dnsperf.RunOver(ctx, workload.mode, address, b.questionFile(server), length, b.signed)
}

// warm writes the first n of the server's questions, and asks each once.
func (b *bench) warm(ctx context.Context, server *dnsserver.Server, workload queryLoad, n int) error {
	lines := strings.Join(dnsload.QuestionsMissing(server.Tenants, n, workload.missOneIn), " A\n") + " A\n"
	if err := stack.WriteFile(b.questionFile(server), lines); err != nil {
		return err
	}
	result, err := b.ask(ctx, server, workload, 0)
	if err != nil {
		return err
	}
	return result.Check(workload.missOneIn)
}

// timeQueries is one run of dnsperf against a server that is warm.
func (b *bench) timeQueries(ctx context.Context, server *dnsserver.Server, workload queryLoad, into *costs) error {
	return b.profiled(ctx, server, workload.name, func() error {
		var result dnsperf.Result
		cpu, err := server.CPUDuring(func() (err error) {
			result, err = b.ask(ctx, server, workload, b.length)
			return err
		})
		if err != nil {
			return err
		}
		b.keep(into, workload.name, server, result.PerSecond, cpu, result.Completed)
		return result.Check(workload.missOneIn)
	})
}

// timeUpdates is one run of updates. The CPU time includes what the server does after its last reply.
func (b *bench) timeUpdates(ctx context.Context, server *dnsserver.Server, workload string, updates *dnsload.Updates, into *costs) error {
	return b.profiled(ctx, server, workload, func() error {
		var flood dnsload.Flood
		cpu, err := server.CPUDuring(func() (err error) {
			timer, cancel := context.WithTimeout(ctx, b.length)
			defer cancel()
			if flood, err = updates.Send(ctx, server.Addr, timer.Done()); err != nil {
				return err
			}
			return server.Settle(ctx)
		})
		if err != nil {
			return err
		}
		b.keep(into, workload, server, float64(flood.Accepted)/flood.Took.Seconds(), cpu, flood.Accepted)
		return b.check(ctx, server, flood)
	})
}

func (b *bench) check(ctx context.Context, server *dnsserver.Server, flood dnsload.Flood) error {
	if flood.Resent > 0 {
		b.Report.Progress("%s: %d updates had to be sent again", server.Name, flood.Resent)
	}
	err := flood.Check(ctx, server.Addr)
	if err == nil && b.signed {
		err = flood.CheckSigned(ctx, server.Addr)
	}
	return err
}
