package tenantbench

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/report"
	"github.com/tenantzone/tenantzone/integration/internal/bench/signbench"
	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

const (
	// One tenant in networkOneIn has a network, and so a reverse zone. One in certificateOneIn has a certificate.
	networkOneIn, certificateOneIn = 10, 25
	recordsEach                    = 4
	// inFlight is how many requests fill a site at once. Raft commits up to 64 writes together.
	inFlight = 128
)

// site is a host, a mount with many tenants, and a DNS server.
type site struct {
	name, dir string
	// size counts the tenants, and zones their zones.
	size, zones int
	// tenants is all but the one that signs.
	tenants []dnsload.Tenant
	engine  *signbench.Engine
	// operator and follower are the clients of the operator and of a DNS server. version is where follower stands in the feed.
	operator, follower *api.Client
	version            string
	// onboarded counts the tenants whose onboarding was timed.
	onboarded int

	dns      *stack.CoreDNS
	profiler netip.AddrPort
	// backups counts those that are whole.
	backups int
	// emptied is whether the DNS server has a new store, with the zones and no records.
	emptied bool

	closers []func()
}

func newSite(size int, dir string) *site {
	tenants := dnsload.NewTenants(size-1, recordsEach)
	reverseZones := (len(tenants) + networkOneIn - 1) / networkOneIn
	return &site{name: report.Number(float64(size)) + " tenants", dir: dir, size: size, zones: size + reverseZones, tenants: tenants}
}

func (s *site) close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *site) startEngine(ctx context.Context, program string) error {
	host, err := stack.StartHost(ctx, program, filepath.Join(s.dir, "host"))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, host.Close)
	s.engine, err = signbench.NewEngine(ctx, host)
	if err != nil {
		return err
	}
	mount := s.engine.Site
	mount.DNSPort, err = port.Reserve()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, mount.Close)
	if err := mount.Configure(ctx); err != nil { // This gives the pool that port.
		return err
	}
	s.operator, err = s.newClient(mount.Operator)
	if err != nil {
		return err
	}
	s.follower, err = s.newClient(mount.DNS)
	if err != nil {
		return err
	}
	return each(ctx, len(s.tenants), inFlight, func(ctx context.Context, i int) error {
		return s.onboard(ctx, s.tenants[i].Name, i, i%networkOneIn == 0)
	})
}

func (s *site) newClient(login *stack.Login) (*api.Client, error) {
	mount := s.engine.Site
	client, err := api.New(api.Config{Addresses: []string{mount.Host.Addr}, Mount: mount.Mount, Token: api.Secret{Text: login.Token()}})
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, client.CloseIdleConnections)
	return client, nil
}

// each calls do for 0 to n-1, some at once, until one fails twice.
func each(ctx context.Context, n, atOnce int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error {
			err := do(running, i)
			if err != nil {
				err = do(running, i) // One lost request must not cost minutes of set-up.
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// onboard adds a tenant with the default limits. Its number gives it an entity's ID and a network that no other has.
func (s *site) onboard(ctx context.Context, name string, number int, withNetwork bool) error {
	fields, reverseZones := stack.Fields{"entity_ids": fmt.Sprintf("00000000-0000-0000-0000-%012d", number)}, 0
	if withNetwork {
		fields["networks"], reverseZones = fmt.Sprintf("2001:db8:%x:%x00::/56", number>>8, number&0xff), 1
	}
	made, err := s.engine.Site.Operator.Write(ctx, "tenants/"+name, fields)
	if err != nil {
		return err
	}
	if made.Text("zone") != name+"."+stack.Domain || len(made.Strings("reverse_zones")) != reverseZones {
		return fmt.Errorf("tenant %s got the zones %s and %v", name, made.Text("zone"), made.Strings("reverse_zones"))
	}
	return nil
}

// signSome gives some tenants a certificate each, and as many to the one that signs.
func (s *site) signSome(ctx context.Context) error {
	var names []string
	for i := 0; i < len(s.tenants); i += certificateOneIn {
		names = append(names, s.tenants[i].Name)
	}
	if err := s.engine.SignFor(ctx, names); err != nil {
		return err
	}
	_, err := s.engine.Sign(ctx, len(names))
	return err
}

// nextPage reads the feed with no server's name, so that the engine keeps nothing of it.
func (s *site) nextPage(ctx context.Context) (feed.Page, error) {
	return s.follower.Feed(ctx, "default", feed.Server{}, feed.Query{Version: s.version, Format: feed.Format})
}

// readFeed takes the tenants' secrets from a full listing, which is quicker than a request for each.
func (s *site) readFeed(ctx context.Context) error {
	secrets := map[string]string{}
	for more := true; more; {
		page, err := s.nextPage(ctx)
		if err != nil {
			return err
		}
		for _, changes := range page.Keys {
			for _, key := range changes.Changed {
				secrets[key.Name.String()] = base64.StdEncoding.EncodeToString(key.Secret)
			}
		}
		s.version, more = page.Version, page.More
	}
	for i, t := range s.tenants {
		s.tenants[i].Secret = secrets[t.KeyName()]
	}
	return expectCount("keys in the feed", len(secrets), s.size)
}
