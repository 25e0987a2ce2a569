package elsewhere_test

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const (
	lab = "lab.example.org"
	// oldSerial is after any that a new zone gets from the clock, for decades to come.
	oldSerial = 2099010100
)

// labFile is a zone with so many further hosts. A thousand take a transfer several messages.
func labFile(hosts int) string {
	var text strings.Builder
	fmt.Fprintf(&text, `$ORIGIN %s.
$TTL 300
@ SOA ns1 h %d 3600 600 86400 60
@ NS ns1
@ MX 10 mail
@ CAA 0 issue "ca.example.net"
ns1 A 127.0.0.1
mail A 192.0.2.25
www 60 CNAME mail
*.apps AAAA 2001:db8::1
_ldap._tcp SRV 0 0 389 mail
note TXT "two words" "and \"quotes\""
child NS ns.child
child DS 1 13 2 %s
ns.child A 192.0.2.53
`, lab, oldSerial, strings.Repeat("ab", 32))
	for i := range hosts {
		fmt.Fprintf(&text, "host%d TXT %q\n", i, strings.Repeat("x", 80))
	}
	return text.String()
}

// target is a site whose tenant has the zone, still empty.
type target struct {
	*world
	tenant *stack.Tenant
	server *stack.CoreDNS
	key    stack.Key
}

func newTarget(t *testing.T) *target {
	t.Helper()
	w := &target{world: newWorld(t)}
	w.key = w.world.key("transfer", "transfer.key")
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", fields{"allowed_zones": lab})
	w.write("tenants/tdemo/zones/"+lab, nil)
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{})
	w.env = []string{"BAO_TOKEN=" + w.tenant.Token()}
	return w
}

func from(server netip.AddrPort) string {
	return "tenantctl dns import " + lab + " --from " + server.String()
}

const signed = " --from-key-file transfer.key"

// data is what should move: no record of signing, no SOA and no NS at the top.
func data(t *testing.T, server netip.AddrPort, key stack.Key) []string {
	t.Helper()
	all := contents(t, server, key, lab, "SOA", "RRSIG", "NSEC", "NSEC3", "NSEC3PARAM", "DNSKEY", "CDS", "CDNSKEY", "TYPE65534")
	return slices.DeleteFunc(all, func(line string) bool { return strings.HasPrefix(line, lab+". ") && strings.Contains(line, " IN NS ") })
}

func (w *target) here() []string { return data(w.t, w.server.Addr(), w.tenant.Key) }

func (w *target) startBIND(hosts int, options string) tool.Named {
	return tool.StartNamed(w.t, tool.NamedConfig{
		Files: map[string]string{"lab.db": labFile(hosts)},
		Body:  w.key.File + fmt.Sprintf(`zone %q { type primary; file "lab.db"; allow-update { key transfer; }; %s };`, lab, options),
	})
}

func TestASignedZoneIsPulledFromEachServer(t *testing.T) {
	t.Parallel()
	const hosts = 1000
	for name, source := range map[string]struct {
		start func(*target) netip.AddrPort
		// signing is what the server's transfer has once it has signed the zone.
		signing []string
	}{
		"BIND": {func(w *target) netip.AddrPort {
			return w.startBIND(hosts, "allow-transfer { key transfer; }; dnssec-policy default;").Addr
		}, []string{"RRSIG", "NSEC", "DNSKEY", "TYPE65534"}},
		"Knot": {func(w *target) netip.AddrPort {
			w.save("lab.db", labFile(hosts))
			return tool.StartKnot(w.t, tool.KnotConfig{Body: fmt.Sprintf(knotPrimary, secret, lab, w.path("lab.db"))}).Addr
		}, []string{"RRSIG", "NSEC3", "NSEC3PARAM", "DNSKEY", "CDS", "CDNSKEY"}},
		"PowerDNS": {func(w *target) netip.AddrPort {
			return tool.StartPowerDNS(w.t, tool.PowerDNSConfig{
				Options: "allow-axfr-ips=", Files: map[string]string{"lab.db": labFile(hosts)},
				Setup: []string{
					"load-zone " + lab + " lab.db", "secure-zone " + lab, "rectify-zone " + lab,
					"import-tsig-key transfer hmac-sha256 " + secret, "activate-tsig-key " + lab + " transfer primary",
				},
			}).Addr
		}, []string{"RRSIG", "NSEC", "DNSKEY"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newTarget(t)
			old := source.start(w)
			stacktest.Eventually(t, "the source to sign", func() error {
				text := strings.Join(tool.Transfer(t, old, w.key, lab).Answer, "\n")
				if i := slices.IndexFunc(source.signing, func(s string) bool { return !strings.Contains(text, " IN "+s+" ") }); i >= 0 {
					return fmt.Errorf("it has no %s", source.signing[i])
				}
				return nil
			})
			require.Contains(t, w.exits(3, from(old)), "give a key that may with --from-key-file")

			plan := w.exits(0, from(old)+signed+" --dry-run")
			require.Contains(t, plan, "add www."+lab+". 60 CNAME mail."+lab+".")
			require.Contains(t, plan, "remove the DS from the parent")
			require.Empty(t, w.here())

			w.exits(0, from(old)+signed)
			require.Len(t, w.here(), hosts+11)
			require.Equal(t, data(t, old, w.key), w.here())
			require.Len(t, contents(t, w.server.Addr(), w.tenant.Key, lab), hosts+13, "only the pool's SOA and NS come on top")
			require.Greater(t, serialAt(t, w.server.Addr()), serialAt(t, old))
			require.True(t, strings.HasSuffix(w.exits(0, from(old)+signed), "\nno change\n"))
		})
	}
}

const knotPrimary = `key:
  - id: transfer
    algorithm: hmac-sha256
    secret: %s
acl:
  - id: transfer
    key: transfer
    action: transfer
policy:
  - id: hashed
    nsec3: on
    cds-cdnskey-publish: always
zone:
  - domain: %s
    file: %q
    acl: transfer
    dnssec-signing: on
    dnssec-policy: hashed
`

func serialAt(t *testing.T, server netip.AddrPort) (serial uint32) {
	t.Helper()
	_, err := fmt.Sscan(strings.Fields(tool.Dig(t, server, lab, "SOA").Values()[0])[2], &serial)
	require.NoError(t, err)
	return serial
}

func TestARepeatFollowsTheSourceAndKeepsWhatWasMadeHere(t *testing.T) {
	t.Parallel()
	w := newTarget(t)
	old := w.startBIND(1000, "allow-transfer { 127.0.0.1; };")
	w.exits(0, from(old.Addr)+"\ntenantctl dns add own."+lab+" 192.0.2.7")
	own := "own." + lab + ". 300 IN A 192.0.2.7"
	tool.NSUpdate{Server: old.Addr, Key: w.key}.Apply(t, "zone "+lab,
		"update delete note."+lab, "update delete mail."+lab, "update add mail."+lab+" 300 A 192.0.2.26",
		"update delete www."+lab, "update add www."+lab+" 60 A 192.0.2.80")

	before := w.here()
	require.Contains(t, w.exits(4, from(cutOff(t, old.Addr))+" --prune --force --timeout 0s"), "nothing was changed")
	require.Equal(t, before, w.here())

	require.Contains(t, w.exits(0, from(old.Addr)), "kept 1 records that are not in the zone at")
	require.ElementsMatch(t, append(data(t, old.Addr, w.key), own), w.here())
	w.exits(0, from(old.Addr)+" --prune")
	require.Equal(t, data(t, old.Addr, w.key), w.here())

	require.Contains(t, w.exits(2, "tenantctl dns import lab.db"+signed), "--from HOST")
	require.Contains(t, w.exits(2, from(old.Addr)+" --from-key-file missing.key"), "missing.key")
	require.Contains(t, w.exits(3, "tenantctl dns import --from "+old.Addr.String()), "check that it serves the zone")
}

// cutOff returns the address of a relay that passes on the first message of a transfer whole, and then hangs up.
func cutOff(t *testing.T, server netip.AddrPort) netip.AddrPort {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		upstream, err := net.Dial("tcp", server.String())
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() { _, _ = io.Copy(upstream, client) }()
		var size [2]byte
		_, _ = io.ReadFull(io.TeeReader(upstream, client), size[:])
		_, _ = io.CopyN(client, upstream, int64(size[0])<<8|int64(size[1]))
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}
