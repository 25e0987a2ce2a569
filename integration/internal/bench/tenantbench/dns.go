package tenantbench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

var errNoDNS = errors.New("the DNS server was not set up")

// fillDNS starts the site's DNS server, and has each tenant add its records by an update.
func (s *site) fillDNS(ctx context.Context, withProfiler bool) error {
	var config stack.CoreDNSConfig
	if withProfiler {
		p, err := port.Reserve()
		if err != nil {
			return err
		}
		s.closers, s.profiler = append(s.closers, p.Release), p.V4()
		config.Block = []string{"pprof " + s.profiler.String()}
	}
	server, err := s.engine.Site.NewCoreDNS(filepath.Join(s.dir, "dns"), config)
	if err != nil {
		return err
	}
	s.dns, s.closers = server, append(s.closers, server.Close)
	if _, err := s.firstFeed(ctx); err != nil {
		return err
	}
	s.emptied = false
	err = each(ctx, len(s.tenants), dnsload.InFlight, func(ctx context.Context, i int) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return s.tenants[i].Fill(ctx, "udp", s.dns.Addr())
	})
	if err != nil {
		return err
	}
	return s.checkRecords(ctx)
}

// stopDNS also removes the log, which has a line for each record: a start reads it again and again while it waits.
func (s *site) stopDNS() error {
	if s.dns == nil {
		return errNoDNS
	}
	if s.dns.Process != nil {
		s.dns.Process.Stop()
	}
	err := os.Remove(filepath.Join(s.dir, "dns", "coredns.log"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *site) watchDNS() *dnsserver.Server {
	return dnsserver.Watch("the DNS server", s.dns.Process, s.profiler)
}

// settle waits for the work that the host and the DNS server have put off, so that no other measurement pays for it.
func (s *site) settle(ctx context.Context) error {
	if err := dnsserver.Watch("the host", s.engine.Site.Host.Process, s.profiler).Settle(ctx); err != nil {
		return err
	}
	if s.dns == nil || s.dns.Process == nil {
		return nil
	}
	return s.watchDNS().Settle(ctx)
}

// awaitFeed returns once the server has read the whole feed. A scrape goes through all zones, so they get rarer with time,
// and the end is seen at most a twentieth late.
func (s *site) awaitFeed(ctx context.Context) error {
	for began := time.Now(); ; {
		polls, err := s.dns.Polls(ctx, stack.PollOK)
		if err != nil || polls > 0 {
			return err
		}
		time.Sleep(max(time.Since(began)/20, 5*time.Millisecond))
	}
}

func (s *site) expectGauge(ctx context.Context, name string, want int) error {
	got, err := s.dns.Metric(ctx, "coredns_tenantzone_"+name, nil)
	if err != nil {
		return err
	}
	return expectCount(name+" in the DNS server", int(got), want)
}

// checkRecords wants the server to count every zone and record, and 100 spread zones to answer.
func (s *site) checkRecords(ctx context.Context) error {
	for i := len(s.tenants) - 1; i >= 0; i -= max(len(s.tenants)/100, 1) {
		if err := s.expectAnswer(ctx, s.tenants[i]); err != nil {
			return err
		}
	}
	return errors.Join(s.expectGauge(ctx, "zones", s.zones), s.expectGauge(ctx, "records", recordsEach*len(s.tenants)))
}

// expectAnswer asks for a tenant's last record, which no timed update touches.
func (s *site) expectAnswer(ctx context.Context, t dnsload.Tenant) error {
	if err := dnsload.Expect(ctx, s.dns.Addr(), t.Record(recordsEach-1)); err != nil {
		return fmt.Errorf("tenant %s: %w", t.Name, err)
	}
	return nil
}
