package consolebench

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsserver"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/wait"
)

// site is a host, a DNS server and the operator's own console. Only the first tenant has records.
type site struct {
	tenants []dnsload.Tenant
	engine  *stack.Site
	// link is the one that the console has printed.
	link    string
	closers []func()
}

func (s *site) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *site) start(ctx context.Context, settings Settings) error {
	host, err := stack.StartHost(ctx, settings.Host, filepath.Join(settings.Dir, "host"))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, host.Close)
	if s.engine, err = host.NewSite(ctx, Part); err != nil {
		return err
	}
	s.closers = append(s.closers, s.engine.Close)
	for _, step := range []func(context.Context) error{s.engine.Configure, s.engine.Ceremony, s.onboard} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.startDNS(ctx, filepath.Join(settings.Dir, "dns")); err != nil {
		return err
	}
	return s.startConsole(ctx, settings.Dir)
}

func (s *site) onboard(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	group.Go(func() error { return dnsserver.Onboard(ctx, s.engine, &s.tenants[0]) })
	for _, tenant := range s.tenants[1:] {
		group.Go(func() error {
			_, err := s.engine.Operator.Write(ctx, "tenants/"+tenant.Name, stack.Fields{"metadata": "owner=" + tenant.Name})
			return err
		})
	}
	return group.Wait()
}

// startDNS ends when the engine has every tenant's size, so that the list of tenants is as in daily use.
func (s *site) startDNS(ctx context.Context, dir string) error {
	server, err := s.engine.NewCoreDNS(dir, stack.CoreDNSConfig{Refresh: time.Second})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, server.Close)
	if err := server.Start(ctx); err != nil {
		return err
	}
	if err := server.WaitFirstPoll(ctx); err != nil {
		return err
	}
	if err := s.tenants[0].Fill(ctx, "tcp", server.Addr()); err != nil {
		return err
	}
	operator, err := api.New(api.Config{
		Addresses: []string{s.engine.Host.Addr}, Mount: s.engine.Mount, Token: api.Secret{Text: s.engine.Operator.Token()},
	})
	if err != nil {
		return err
	}
	defer operator.CloseIdleConnections()
	for offset := 0; offset < len(s.tenants); offset += 1000 {
		err := wait.For(ctx, "the tenants' sizes", func(ctx context.Context) error {
			page, err := operator.TenantUsage(ctx, api.TenantQuery{Offset: offset, Limit: 1000})
			if slices.ContainsFunc(page.Tenants, func(t api.TenantUsage) bool { return !t.RecordsKnown }) {
				return errors.New("the DNS server has not told them all")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

var printedLink = regexp.MustCompile(`Open (\S+)\n`)

func (s *site) startConsole(ctx context.Context, dir string) error {
	program, err := stack.Binary(stack.CLIBinary)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, "console", "--mount", s.engine.Mount)
	cmd.Env = stack.Environ("BAO_ADDR="+s.engine.Host.Addr, "BAO_TOKEN="+s.engine.Operator.Token(), "HOME="+dir)
	console, err := proc.Start(cmd, filepath.Join(dir, "console.log"))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, console.Stop)
	return console.WaitFor(ctx, "the console's link", func(context.Context) error {
		match := printedLink.FindStringSubmatch(console.Log())
		if match == nil {
			return errors.New("it is not printed yet")
		}
		s.link = match[1]
		return nil
	})
}
