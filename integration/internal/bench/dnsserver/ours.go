package dnsserver

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Ours is bin/coredns with errors and prometheus, fed by a mount of the engine.
type Ours struct {
	*Server
	CoreDNS *stack.CoreDNS

	site *stack.Site
}

// OursConfig is what StartOurs needs.
type OursConfig struct {
	Host *stack.Host
	// Dir is a new folder, whose name is the mount's too.
	Dir   string
	Cores machine.Cores
	// Tenants get the secrets that the engine makes.
	Tenants []dnsload.Tenant
	// Profiler adds the pprof directive.
	Profiler bool
	// Signed turns DNSSEC on before there is a zone.
	Signed bool
}

// StartOurs onboards the tenants, starts the server, and adds their records by updates.
func StartOurs(ctx context.Context, config OursConfig) (*Ours, error) {
	o := &Ours{Server: &Server{Name: "ours", Tenants: config.Tenants, cores: config.Cores, dir: config.Dir, features: ourFeatures}}
	if err := o.start(ctx, config); err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

func (o *Ours) start(ctx context.Context, config OursConfig) (err error) {
	if o.site, err = config.Host.NewSite(ctx, filepath.Base(config.Dir)); err != nil {
		return err
	}
	o.release = append(o.release, o.site.Close)
	if err := o.site.Configure(ctx); err != nil {
		return err
	}
	if config.Signed {
		if err := o.Sign(ctx); err != nil {
			return err
		}
	}
	if err := config.Cores.Lend(config.Host.Process.PID(), func() error { return o.eachTenant(ctx, o.Onboard) }); err != nil {
		return err
	}
	corefile := stack.CoreDNSConfig{Launcher: config.Cores.Launcher()}
	if config.Profiler {
		p, err := port.Reserve()
		if err != nil {
			return err
		}
		o.release, o.profiler = append(o.release, p.Release), p.V4()
		corefile.Block = []string{"pprof " + o.profiler.String()}
	}
	if o.CoreDNS, err = o.site.NewCoreDNS(config.Dir, corefile); err != nil {
		return err
	}
	o.release, o.Addr = append(o.release, o.CoreDNS.Close), o.CoreDNS.Addr()
	o.configureTLS = o.addTLSBlock
	o.configureFeature = o.featureConfigurer()
	o.launch = func(ctx context.Context) (*proc.Process, error) {
		err := o.CoreDNS.Start(ctx)
		return o.CoreDNS.Process, err
	}
	if o.Process, err = o.launch(ctx); err != nil {
		return err
	}
	if err := o.CoreDNS.WaitFirstPoll(ctx); err != nil {
		return err
	}
	return o.Fill(ctx)
}

// Fill adds every tenant's records by updates.
func (s *Server) Fill(ctx context.Context) error {
	return s.eachTenant(ctx, func(ctx context.Context, t *dnsload.Tenant) error { return t.Fill(ctx, "tcp", s.Addr) })
}

func (s *Server) eachTenant(ctx context.Context, do func(context.Context, *dnsload.Tenant) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := range s.Tenants {
		group.Go(func() error { return do(ctx, &s.Tenants[i]) })
	}
	return group.Wait()
}

// Sign turns DNSSEC on, as the operator.
func (o *Ours) Sign(ctx context.Context) error {
	_, err := o.site.Operator.Write(ctx, "pools/default", stack.Fields{"dnssec": true})
	return err
}

// Onboard adds a tenant to the server's site.
func (o *Ours) Onboard(ctx context.Context, t *dnsload.Tenant) error { return Onboard(ctx, o.site, t) }

// Onboard makes a tenant with no limits, as the operator, and reads its secret.
func Onboard(ctx context.Context, site *stack.Site, t *dnsload.Tenant) error {
	if _, err := site.Operator.Write(ctx, "tenants/"+t.Name, stack.Fields{"max_records": 0, "max_update_rate": 0}); err != nil {
		return err
	}
	key, err := site.Operator.Read(ctx, "tenants/"+t.Name+"/keys/default")
	if err != nil {
		return err
	}
	t.Secret = key.Text("secret")
	return nil
}

// SaveProfile saves a profile, such as "heap" or "profile?seconds=3". It does nothing if the server has no profiler.
func (s *Server) SaveProfile(ctx context.Context, profile, file string) error {
	if !s.profiler.IsValid() {
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/debug/pprof/%s", s.profiler, profile), nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the profiler answered %s: %s", response.Status, body)
	}
	return os.WriteFile(file, body, 0o644)
}
