// Package resolver finds out whether the resolver that clients use leads to a site's zones.
package resolver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// None is the setting that asks no resolver.
const None = "none"

const (
	systemFile = "/etc/resolv.conf"
	// ednsSize is the size of answer that a query offers to take. Only a query with EDNS is told the reason for a failure.
	ednsSize = 1232
)

// Resolver asks as a client of the site would.
type Resolver struct {
	// addresses are tried in order, as the C library does. One that does not answer is dropped.
	addresses []string
	timeout   time.Duration
}

// New returns the resolver at host[:port], or the machine's own if that is empty. timeout is how long one answer may take.
func New(address string, timeout time.Duration) (*Resolver, error) {
	if address != "" {
		return &Resolver{[]string{rfc2136.HostPort(address)}, timeout}, nil
	}
	if platform.Windows {
		return nil, errors.New("there is no resolver to ask: on Windows, name one with --resolver")
	}
	addresses, err := listedIn(systemFile)
	if err != nil {
		return nil, fmt.Errorf("there is no resolver to ask: %w", err)
	}
	return &Resolver{addresses, timeout}, nil
}

func listedIn(path string) ([]string, error) {
	config, err := dns.ClientConfigFromFile(path)
	if err != nil {
		return nil, err
	}
	if len(config.Servers) == 0 {
		return nil, fmt.Errorf("%s names none", path)
	}
	var addresses []string
	for _, server := range config.Servers {
		addresses = append(addresses, net.JoinHostPort(server, config.Port))
	}
	return addresses, nil
}

// Address is that of the server which was asked last.
func (r *Resolver) Address() string { return r.addresses[0] }

// Miss is a zone that the resolver does not lead to.
type Miss struct {
	Zone string
	// Got says what the resolver gave instead.
	Got string
	// Foreign says that it has another zone of the same name.
	Foreign bool
}

func (m Miss) String() string { return fmt.Sprintf("%s (%s)", m.Zone, m.Got) }

// Source returns the names in an SOA that tell two zones of one name apart.
func Source(soa *dns.SOA) string {
	return dns.CanonicalName(soa.Ns) + " " + dns.CanonicalName(soa.Mbox)
}

// Check wants for each zone an SOA with one of the given Sources. Serials are not compared, since the resolver's may be
// from its cache. An error says that the resolver gave no answer.
func (r *Resolver) Check(ctx context.Context, sources map[string][]string) ([]Miss, error) {
	var misses []Miss
	for _, zone := range slices.Sorted(maps.Keys(sources)) {
		reply, err := r.ask(ctx, zone, dns.TypeSOA)
		if err != nil {
			return nil, fmt.Errorf("the resolver %s gives no answer for %s: %w", r.Address(), zone, err)
		}
		switch soa := SOAOf(reply, zone); {
		case soa == nil:
			misses = append(misses, Miss{Zone: zone, Got: describeFailure(reply)})
		case !slices.Contains(sources[zone], Source(soa)):
			misses = append(misses, Miss{Zone: zone, Got: "another zone of that name, from " + soa.Ns, Foreign: true})
		default:
			unaliased, err := r.checkAliases(ctx, zone)
			if err != nil {
				return nil, err
			}
			misses = append(misses, unaliased...)
		}
	}
	return misses, nil
}

func (r *Resolver) ask(ctx context.Context, name string, rrtype uint16) (*dns.Msg, error) {
	return r.send(ctx, newQuery(name, rrtype))
}

func newQuery(name string, rrtype uint16) *dns.Msg {
	return new(dns.Msg).SetQuestion(dns.Fqdn(name), rrtype).SetEdns0(ednsSize, false)
}

func (r *Resolver) send(ctx context.Context, query *dns.Msg) (*dns.Msg, error) {
	for {
		reply, err := r.exchange(ctx, "udp", query)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			reply, err = r.exchange(ctx, "udp", query) // One lost datagram is no fault.
		}
		if err == nil && reply.Truncated {
			reply, err = r.exchange(ctx, "tcp", query)
		}
		if err == nil || len(r.addresses) == 1 {
			return reply, err
		}
		r.addresses = r.addresses[1:]
	}
}

func (r *Resolver) exchange(ctx context.Context, network string, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: r.timeout}
	conn, err := client.DialContext(ctx, r.Address())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })() // The library heeds only a context's deadline.
	reply, _, err := client.ExchangeWithConnContext(ctx, query, conn)
	return reply, err
}

// SOAOf returns a zone's SOA from the answer of a reply, or nil.
func SOAOf(reply *dns.Msg, zone string) *dns.SOA {
	for _, record := range reply.Answer {
		if soa, ok := record.(*dns.SOA); ok && dns.CanonicalName(soa.Hdr.Name) == dns.CanonicalName(zone) {
			return soa
		}
	}
	return nil
}

func describeFailure(reply *dns.Msg) string {
	text := dns.RcodeToString[reply.Rcode] + ", no SOA"
	if reason := FailureReason(reply); reason != "" {
		text += fmt.Sprintf(": %q", reason)
	}
	return text
}

// FailureReason returns the text that a SERVFAIL gives in an extended error (RFC 8914). Quote it before it is shown.
func FailureReason(reply *dns.Msg) string {
	if reply == nil || reply.Rcode != dns.RcodeServerFailure || reply.IsEdns0() == nil {
		return ""
	}
	var texts []string
	for _, option := range reply.IsEdns0().Option {
		extended, isError := option.(*dns.EDNS0_EDE)
		if isError && extended.ExtraText != "" {
			texts = append(texts, extended.ExtraText)
		}
	}
	return strings.Join(texts, "; ")
}

// Mend says how to make a resolver lead to the zones. path is the engine's delegations, as one word of a command.
func Mend(path string) string {
	return fmt.Sprintf("the operator runs `bao read -field=config %s format=unbound > /etc/unbound/unbound.conf.d/tenantzone.conf` "+
		"and `unbound-control reload` on the resolver. For BIND there is format=bind, and for a parent zone format=zone or "+
		"`tenantctl sync delegations`. If that is done, check that the resolver can reach the pool's addresses", path)
}
