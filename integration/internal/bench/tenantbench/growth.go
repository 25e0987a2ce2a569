package tenantbench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// growth times a task that goes through all the data, at each site in turn, and divides by the tenants.
func (b *bench) growth(task timed) func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		var runs [2][]float64
		for range b.Runs {
			for i, s := range b.sites {
				took, err := task(s, ctx)
				if err != nil {
					return fmt.Errorf("%s: %w", s.name, err)
				}
				runs[i] = append(runs[i], microsEach(took, s.size))
			}
			if err := b.sites[1].settle(ctx); err != nil {
				b.Report.Progress("%s: the next run may be disturbed: %v", Part, err)
			}
		}
		b.addRow(name, "µs for each tenant", runs, 1)
		return nil
	}
}

func (s *site) delegations(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	answer, err := s.operator.Delegations(ctx, api.DelegationsRequest{})
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	return took, expectCount("stub zones", strings.Count(answer.Config, "stub-zone:"), s.zones)
}

func (s *site) metrics(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	text, err := s.engine.Site.Operator.File(ctx, "metrics")
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	return took, expectCount("tenants in the metrics", bytes.Count(text, []byte(`state="valid"`)), s.size)
}

// restartHost kills the host, and times its start and its unsealing until the engine has loaded its tenants.
func (s *site) restartHost(ctx context.Context) (time.Duration, error) {
	host := s.engine.Site.Host
	host.Process.Kill()
	began := time.Now()
	if err := host.Restart(ctx); err != nil {
		return 0, err
	}
	err := host.Process.WaitFor(ctx, "the engine to load", func(ctx context.Context) error {
		_, err := s.operator.Tenants().Get(ctx, s.tenants[len(s.tenants)-1].Name)
		return err
	})
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	usage, err := s.operator.Usage(ctx)
	if err != nil {
		return 0, err
	}
	return took, expectCount("tenants", usage.TenantCount, s.size)
}

func (s *site) restartDNS(ctx context.Context) (time.Duration, error) {
	return s.restartDNSWith(ctx, nil)
}

// restartDNSWith times a start until the first answer. launcher is as in stack.CoreDNSConfig.
func (s *site) restartDNSWith(ctx context.Context, launcher []string) (time.Duration, error) {
	if err := s.stopDNS(); err != nil {
		return 0, err
	}
	s.dns.Config.Launcher = launcher
	began := time.Now()
	if err := s.dns.Start(ctx); err != nil {
		return 0, err
	}
	err := s.dns.Process.WaitFor(ctx, "an answer", func(ctx context.Context) error { return s.expectAnswer(ctx, s.tenants[0]) })
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	return took, s.checkRecords(ctx)
}

// firstFeed times a start with an empty data_dir, until the server has every zone and key.
func (s *site) firstFeed(ctx context.Context) (time.Duration, error) {
	if err := s.stopDNS(); err != nil {
		return 0, err
	}
	if err := os.RemoveAll(s.dns.DataDir); err != nil {
		return 0, err
	}
	s.dns.Config.Launcher = nil
	unix.Sync()
	began := time.Now()
	if err := s.dns.Start(ctx); err != nil {
		return 0, err
	}
	if err := s.awaitFeed(ctx); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, proc.Tail(s.dns.Process.OwnLog()))
	}
	took := time.Since(began)
	s.emptied = true
	return took, s.expectGauge(ctx, "zones", s.zones)
}

func (s *site) doctor(ctx context.Context) (time.Duration, error) {
	return s.command(ctx, fmt.Sprintf("answers for all zones (%d)", s.zones), stack.CLIBinary, "doctor", "--mount", s.engine.Site.Mount)
}

func (s *site) backupDir(number int) string {
	return filepath.Join(s.dir, fmt.Sprint("backup-", number))
}

func (s *site) backUp(ctx context.Context) (time.Duration, error) {
	dir := s.backupDir(s.backups + 1)
	took, err := s.dnsCommand(ctx, fmt.Sprintf("saved %d zones", s.zones), "backup", dir)
	if err != nil {
		return 0, err
	}
	s.backups++
	files, err := os.ReadDir(filepath.Join(dir, "default"))
	if err != nil {
		return 0, err
	}
	return took, expectCount("zone files", len(files), s.zones)
}

// restore times the command that fills a new store from the last backup.
func (s *site) restore(ctx context.Context) (time.Duration, error) {
	if s.backups == 0 {
		return 0, errors.New("there is no backup")
	}
	if !s.emptied {
		if _, err := s.firstFeed(ctx); err != nil {
			return 0, err
		}
	}
	s.emptied = false
	took, err := s.dnsCommand(ctx, "no longer held back", "restore", s.backupDir(s.backups), "-all")
	if err != nil {
		return 0, err
	}
	return took, s.checkRecords(ctx)
}

func (s *site) dnsCommand(ctx context.Context, want, verb string, args ...string) (time.Duration, error) {
	if s.dns == nil {
		return 0, errNoDNS
	}
	return s.command(ctx, want, stack.CoreDNSBinary, append([]string{"tenantzone", verb, "-data-dir", s.dns.DataDir}, args...)...)
}

// command times one of our programs, run as the operator. It must end well, and print a text.
func (s *site) command(ctx context.Context, want, program string, args ...string) (time.Duration, error) {
	path, err := stack.Binary(program)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = stack.Environ("BAO_ADDR="+s.engine.Site.Host.Addr, "BAO_TOKEN="+s.engine.Site.Operator.Token(), "HOME="+s.dir)
	unix.Sync()
	began := time.Now()
	output, err := cmd.CombinedOutput()
	took := time.Since(began)
	if err == nil && !bytes.Contains(output, []byte(want)) {
		err = fmt.Errorf("it did not print %q", want)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", program, err, proc.Tail(string(output)))
	}
	return took, nil
}
