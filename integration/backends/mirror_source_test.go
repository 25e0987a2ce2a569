package backends_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

// mirrorSource is a site of its own, whose tenant "shop" has the zone shop.ZONE of the back end's ZONE.
// The lines that its methods take and return are relative to ZONE.
type mirrorSource struct {
	*world
	site   *stack.Site
	server *stack.CoreDNS
	tenant *stack.Tenant
	// login has the flags of a login with the guide's policy.
	login []string
}

func newMirrorSource(w *world) *mirrorSource {
	w.t.Helper()
	return newMirrorSourceIn(w, strings.TrimSuffix(w.Zone(), "."))
}

func newMirrorSourceIn(w *world, domain string) *mirrorSource {
	w.t.Helper()
	site := stacktest.EmptySite(w.t, stacktest.SharedHost(w.t))
	s := &mirrorSource{world: w, site: site}
	s.write("config", stack.Fields{
		"domain": domain, "organization": stack.Organization, "site": stack.SiteName, "tenant_network": stack.TenantNetwork,
	})
	s.write("pools/default", stack.Fields{"nameservers": "ns.source.example.com", "addresses": site.DNSPort.V4().String()})
	s.tenant = stacktest.Onboard(w.t, site, "shop", nil)
	s.write("tenants/shop/keys/mirror", stack.Fields{"transfer": true, "names": "_tenantctl", "types": "TXT"})
	s.server = stacktest.CoreDNS(w.t, site, stack.CoreDNSConfig{})

	policy := stacktest.Recipes(w.t, "guides/publish-outward.md", "## The source", "hcl")[0]
	policy = strings.NewReplacer("tenant-pki", site.Mount, "tdemo", "shop").Replace(policy)
	require.NoError(w.t, site.Host.Root.API.Sys().PutPolicy(site.Mount+"-mirror", policy))
	login, err := site.NewLogin(w.t.Context(), "mirror", site.Mount+"-mirror", nil)
	require.NoError(w.t, err)
	s.login = []string{"--addr", site.Host.Addr, "--mount", site.Mount, "--token", login.Token()}
	return s
}

func (s *mirrorSource) write(path string, fields stack.Fields) *stack.Response {
	s.t.Helper()
	response, err := s.site.Operator.Write(s.t.Context(), path, fields)
	require.NoError(s.t, err)
	return response
}

// change is the tenant's update of its own zone.
func (s *mirrorSource) change(remove, add []string) {
	s.t.Helper()
	s.changeIn(s.tenant.Zone, remove, add)
}

func (s *mirrorSource) changeIn(zone string, remove, add []string) {
	s.t.Helper()
	commands := []string{"zone " + zone}
	for _, rr := range s.parse(remove...) {
		commands = append(commands, "update delete "+rr.String())
	}
	for _, rr := range s.parse(add...) {
		commands = append(commands, "update add "+rr.String())
	}
	tool.NSUpdate{Server: s.server.Addr(), Key: s.tenant.Key}.Apply(s.t, commands...)
}

func (s *mirrorSource) addZone(zone string) {
	s.t.Helper()
	s.write("tenants/shop/zones/"+strings.TrimSuffix(zone, "."), nil)
	stacktest.Eventually(s.t, zone, func() error {
		if len(tool.Dig(s.t, s.server.Addr(), zone, "SOA").Answer) == 0 {
			return errors.New("it is not served")
		}
		return nil
	})
}

func (s *mirrorSource) arguments(more ...string) []string {
	return slices.Concat([]string{"sync", "zone", "--tenant", "shop", "--key", "mirror"}, s.login, more)
}

// exits runs the mirror, and requires an exit code.
func (s *mirrorSource) exits(code int, more ...string) string {
	s.t.Helper()
	out, got := s.run(s.arguments(more...)...)
	require.Equal(s.t, code, got, out)
	return out
}

func (s *mirrorSource) watch(more ...string) *proc.Process {
	s.t.Helper()
	cmd := s.command(s.arguments(append(more, "--watch", "--interval", "100ms")...)...)
	process, err := proc.Start(cmd, filepath.Join(s.t.TempDir(), "log"))
	require.NoError(s.t, err)
	s.t.Cleanup(process.Stop)
	return process
}

// differs says how the back end's records differ from the mirrored ones, with a marker for each, and the others'.
func (s *mirrorSource) differs(mirrored []string, others ...string) error {
	all := s.contents()
	plain := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return strings.Contains(line, "tenantctl-mirror=1") })
	want := s.lines(s.parse(slices.Concat(mirrored, others)...))
	if !slices.Equal(want, plain) || len(all)-len(plain) != len(mirrored) {
		return fmt.Errorf("the back end has\n%s\nand should have %d markers and\n%s", strings.Join(all, "\n"), len(mirrored),
			strings.Join(want, "\n"))
	}
	return nil
}

func (s *mirrorSource) has(mirrored []string, others ...string) {
	s.t.Helper()
	require.NoError(s.t, s.differs(mirrored, others...))
}

// aMarker returns one of the back end's markers.
func (s *mirrorSource) aMarker() dns.RR {
	all := s.Records(s.t, s.Zone())
	return all[slices.IndexFunc(all, func(rr dns.RR) bool { return strings.Contains(rr.Header().Name, "._tenantctl.") })]
}
