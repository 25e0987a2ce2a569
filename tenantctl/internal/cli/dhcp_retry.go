package cli

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/tenantzone/tenantzone/tenantctl/internal/dnsmasq"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/settings"
	"github.com/tenantzone/tenantzone/tenantctl/internal/statefile"
)

// dhcpRetryVariable marks the background process. It has the script's own command line, for the flags in it.
const dhcpRetryVariable = "TENANTCTL_DHCP_RETRY"

// The pause between tries doubles. A server that is away may be back at any moment, while a refusal waits for a person.
const (
	dhcpFirstPause   = time.Second
	dhcpPauseAway    = 15 * time.Second
	dhcpPauseRefused = 10 * time.Minute
)

// retryLog is the background process's output. Its lock says that such a process is running.
func (d dhcpScript) retryLog() string { return strings.TrimSuffix(d.leases.Path, ".json") + ".log" }

// retryInBackground sees to it that a process goes on with the pending names, since dnsmasq never repeats an event.
func (d dhcpScript) retryInBackground() {
	if d.dryRun {
		return
	}
	if err := d.startRetry(); err != nil {
		d.progress("cannot try again in the background, so the next event or sync dnsmasq must: %v", err)
		return
	}
	d.progress("trying again in the background: see %s", d.retryLog())
}

func (d dhcpScript) startRetry() error {
	unlock, err := statefile.TryLock(d.retryLog())
	if unlock == nil {
		return err // without an error, one is running and will find the event in the table
	}
	unlock()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(d.retryLog(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, os.Args[1:]...) //nolint:noctx // It must outlive this run.
	cmd.Env = append(os.Environ(), dhcpRetryVariable+"=1")
	// dnsmasq runs no further script while any process has this one's output open.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

// retry is the background process. It ends when no name is pending.
func (d dhcpScript) retry(ctx context.Context, flags *pflag.FlagSet) error {
	// The commands of dhcp_exec may run tenantctl too.
	if err := os.Unsetenv(dhcpRetryVariable); err != nil {
		return err
	}
	for ctx.Err() == nil {
		// An event that fails while the lock is held starts no process, so the table is read again after each release.
		table, err := statefile.Load[dnsmasq.Table](d.leases.Path)
		if err != nil || len(table.Pending) == 0 {
			return err
		}
		unlock, err := statefile.TryLock(d.retryLog())
		if unlock == nil {
			return err
		}
		err = d.retryUntilSettled(ctx, flags)
		unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// retryUntilSettled looks at the table more often than it tries, since a later event may settle the names or add one.
func (d dhcpScript) retryUntilSettled(ctx context.Context, flags *pflag.FlagSet) error {
	var (
		seen     uint64
		pause    time.Duration
		next     time.Time
		reported string
	)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(dhcpFirstPause):
		}
		table, err := statefile.Load[dnsmasq.Table](d.leases.Path)
		if err != nil || len(table.Pending) == 0 {
			return err
		}
		if table.Events != seen {
			seen, pause, next = table.Events, dhcpFirstPause, time.Now()
		}
		if time.Now().Before(next) {
			continue
		}
		err = d.tryAgain(ctx, flags, table)
		if err == nil {
			continue
		}
		problem := ownPort.ReplaceAllString(err.Error(), "->")
		if problem != reported {
			d.progress("%s: %v", time.Now().Format(time.RFC3339), err)
			reported = problem
		}
		pause = min(2*pause, dhcpPauseRefused)
		if fault.Is(err, fault.KindUnavailable) {
			pause = min(pause, dhcpPauseAway)
		}
		next = time.Now().Add(pause)
	}
}

// tryAgain reads the settings and logs in anew, as an event does, so that a mended setting or a new secret counts.
func (d dhcpScript) tryAgain(ctx context.Context, flags *pflag.FlagSet, table dnsmasq.Table) error {
	current, err := settings.Load(flags)
	if err != nil {
		return err
	}
	// The names still belong to this table's owner, and share a lock with its events.
	current.StateDir, current.Zones, current.Timeout = d.settings.StateDir, d.settings.Zones, 0
	fresh := d.with(current)
	defer fresh.close()
	s, err := fresh.newSyncer("dnsmasq", d.options, d.source)
	if err != nil {
		return err
	}
	// Events keep to their short probe for as long as the outage is noted, and none waits for the lock meanwhile.
	if !table.Outage.IsZero() && s.stillAway(ctx, dhcpLimit) {
		d.note(ctx, func(t *dnsmasq.Table) { t.Outage = time.Now() })
		return fault.Unavailable("a server is still away: tenantctl status says which")
	}
	limited, cancel := context.WithTimeout(ctx, dhcpLimit)
	defer cancel()
	r := d.publishPending(limited, s, table)
	if r.Changed {
		_ = d.report(r) // a full disk is no reason to stop publishing
	}
	return r.err()
}
