package dnsserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/integration/internal/bench/dnsload"
	"github.com/tenantzone/tenantzone/integration/internal/bench/machine"
	"github.com/tenantzone/tenantzone/integration/internal/port"
	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
)

// Peer is another maker's server.
type Peer struct {
	Name string

	program, debianPackage string
	args                   []string
	// needs checks for what the server takes beside its program. It may be nil.
	needs func() error
	// prepare writes the configuration and the zones.
	prepare func(ctx context.Context, dir string, port uint16, zones Zones) error
	// addTLS changes that configuration. It is nil for a server that has no TLS.
	addTLS   func(dir string, l tlsListener) error
	features features
}

// Zones is what a peer is to serve.
type Zones struct {
	Tenants []dnsload.Tenant
	// Signed has BIND and Knot sign as ours does: one P-256 key in a zone, and NSEC3 with no salt and no iterations.
	Signed bool
}

// The peers.
var (
	BIND = Peer{
		Name: "BIND", program: "named", debianPackage: "bind9", prepare: prepareBIND, addTLS: addBINDTLS, features: bindFeatures,
		args: []string{"-g", "-4", "-n", "1", "-c", "named.conf"},
	}
	Knot = Peer{
		Name: "Knot", program: "knotd", debianPackage: "knot", prepare: prepareKnot, features: knotFeatures,
		args: []string{"-c", "knot.conf"},
	}
	PowerDNS = Peer{
		Name: "PowerDNS", program: "pdns_server", debianPackage: "pdns-server", needs: needsSQLite, prepare: preparePowerDNS,
		args: []string{"--config-dir=."}, features: powerDNSFeatures,
	}
)

// Find is the path of the peer's program, if all that it needs is installed.
func (p Peer) Find() (string, error) {
	program, err := machine.Tool(p.program, p.debianPackage)
	if err == nil && p.needs != nil {
		err = p.needs()
	}
	return program, err
}

// Prepare writes the peer's files into a new folder. Restart starts it.
func (p Peer) Prepare(ctx context.Context, dir string, cores machine.Cores, zones Zones) (*Server, error) {
	program, err := p.Find()
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	listen, err := port.Reserve()
	if err != nil {
		return nil, err
	}
	if err := p.prepare(ctx, dir, listen.Number(), zones); err != nil {
		listen.Release()
		return nil, err
	}
	server := &Server{
		Name: p.Name, Addr: listen.V4(), Tenants: zones.Tenants, cores: cores, release: []func(){listen.Release},
		dir: dir, command: slices.Concat(cores.Launcher(), []string{program}, p.args), features: p.features,
	}
	server.launch = func(context.Context) (*proc.Process, error) {
		cmd := exec.Command(server.command[0], server.command[1:]...)
		cmd.Dir = dir
		return proc.Start(cmd, filepath.Join(dir, "server.log"))
	}
	server.configureFeature = server.featureConfigurer()
	if p.addTLS != nil {
		server.configureTLS = func(l tlsListener) error { return p.addTLS(dir, l) }
	}
	return server, nil
}

// BIND syncs its journal at each update, and has no setting for it.
const bindOptions = `options {
    listen-on port %d { 127.0.0.1; };
    listen-on-v6 { none; };
    automatic-interface-scan no;
    pid-file none;
    session-keyfile none;
    recursion no;
    notify no;
    dnssec-validation no;
    trust-anchor-telemetry no;
    minimal-responses yes;
    querylog no;
};
controls { };
`

const bindPolicy = `dnssec-policy bench {
    keys { csk lifetime unlimited algorithm ecdsap256sha256; };
    nsec3param iterations 0 optout no salt-length 0;
};
`

// Each zone has a folder for its key, since BIND reads the whole folder to find it. The two limits only hasten the first signing.
const bindSigning = "dnssec-policy bench; key-directory %q; sig-signing-nodes 1000; sig-signing-signatures 1000;"

func prepareBIND(_ context.Context, dir string, port uint16, zones Zones) error {
	var conf strings.Builder
	fmt.Fprintf(&conf, bindOptions, port)
	if zones.Signed {
		conf.WriteString(bindPolicy)
	}
	for _, t := range zones.Tenants {
		fmt.Fprintf(&conf, "key %q { algorithm hmac-sha256; secret %q; };\n", t.KeyName(), t.Secret)
		signing := ""
		if zones.Signed {
			signing = fmt.Sprintf(bindSigning, t.Name)
			if err := os.Mkdir(filepath.Join(dir, t.Name), 0o700); err != nil {
				return err
			}
		}
		fmt.Fprintf(&conf, "zone %q { type primary; file %q; allow-update { key %q; }; %s };\n",
			t.Zone(), t.Zone()+"zone", t.KeyName(), signing)
	}
	return writeWithZones(filepath.Join(dir, "named.conf"), conf.String(), zones.Tenants)
}

// Knot syncs its journal at each commit in the robust mode. By default it would also write the whole zone file again.
const knotOptions = `server:
    listen: 127.0.0.1@%d
    rundir: .
    udp-workers: 1
    tcp-workers: 1
    background-workers: 1
log:
  - target: stderr
    any: info
database:
    storage: .
    journal-db-mode: robust
policy:
  - id: bench
    algorithm: ecdsap256sha256
    single-type-signing: on
    nsec3: on
    nsec3-iterations: 0
    nsec3-salt-length: 0
template:
  - id: default
    storage: .
    zonefile-sync: -1
    journal-content: changes
    dnssec-policy: bench
    dnssec-signing: %t
`

func prepareKnot(_ context.Context, dir string, port uint16, zones Zones) error {
	var keys, rules, domains strings.Builder
	for _, t := range zones.Tenants {
		fmt.Fprintf(&keys, "  - id: %s\n    algorithm: hmac-sha256\n    secret: %s\n", t.KeyName(), t.Secret)
		fmt.Fprintf(&rules, "  - id: %s\n    key: %s\n    action: update\n", t.Name, t.KeyName())
		fmt.Fprintf(&domains, "  - domain: %s\n    acl: %s\n", t.Zone(), t.Name)
	}
	conf := fmt.Sprintf(knotOptions+"key:\n%sacl:\n%szone:\n%s", port, zones.Signed, &keys, &rules, &domains)
	return writeWithZones(filepath.Join(dir, "knot.conf"), conf, zones.Tenants)
}

func writeWithZones(path, conf string, tenants []dnsload.Tenant) error {
	for _, t := range tenants {
		if err := os.WriteFile(filepath.Join(filepath.Dir(path), t.Zone()+"zone"), []byte(t.ZoneFile()), 0o600); err != nil {
			return err
		}
	}
	return stack.WriteFile(path, conf)
}
