// Package propagation finds out whether the servers that the public asks have a zone as its primary has it. It goes
// by the serial (propagation.go), or for a service by the records themselves (values.go).
package propagation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"github.com/sethvargo/go-retry"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
)

// State is what one address has of a zone.
type State string

// The states. Foreign is another zone of the same name. Different has the primary's serial but not its records, which
// only an Audit finds.
const (
	Current          State = "current"
	Behind           State = "behind"
	Different        State = "different"
	Foreign          State = "foreign"
	NotAuthoritative State = "not_authoritative"
	Unreachable      State = "unreachable"
)

const (
	askTimeout = 2 * time.Second
	firstPause = 25 * time.Millisecond
	maxPause   = time.Second
)

// Server is what one address answered.
type Server struct {
	Address string `json:"address"`
	State   State  `json:"state"`
	// Serial is set where the answer can be trusted.
	Serial uint32 `json:"serial,omitempty"`
	Detail string `json:"detail,omitempty"`
}

func (s Server) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", s.Address, strings.ReplaceAll(string(s.State), "_", " "), s.Detail), ": ")
}

// Zone is the primary's serial, and what each address has.
type Zone struct {
	Zone    string   `json:"zone"`
	Serial  uint32   `json:"serial"`
	Servers []Server `json:"servers"`
}

// Lagging returns the servers that are not current.
func (z Zone) Lagging() (servers []Server) {
	for _, s := range z.Servers {
		if s.State != Current {
			servers = append(servers, s)
		}
	}
	return servers
}

// Checker compares addresses with a primary, whose signed answer is taken for the truth.
type Checker struct {
	Primary   rfc2136.Client
	Addresses []string
	// OnWait, if set, is called every few seconds for a server that is still not current.
	OnWait func(zone string, s Server)
}

// Await asks each address until it has the serial that the primary has now, or the timeout ends. It asks at least once.
// An error is the primary's: what the addresses said is in the result.
func (c Checker) Await(ctx context.Context, zone string, timeout time.Duration) (Zone, error) {
	wanted, err := c.Primary.SOA(ctx, zone)
	if err != nil {
		return Zone{}, err
	}
	result := Zone{Zone: zone, Serial: wanted.Serial, Servers: make([]Server, len(c.Addresses))}
	var all sync.WaitGroup
	for i, address := range c.Addresses {
		p := &probe{primary: c.Primary, zone: zone, address: rfc2136.HostPort(address), wanted: wanted, networks: []string{"udp", "tcp"}}
		all.Go(func() { result.Servers[i] = poll(ctx, zone, p.ask, timeout, c.OnWait) })
	}
	all.Wait()
	return result, ctx.Err()
}

var errNotCurrent = retry.RetryableError(errors.New("the server is not current"))

func pauses(timeout time.Duration) retry.Backoff {
	return retry.WithMaxDuration(timeout, retry.WithCappedDuration(maxPause, retry.NewExponential(firstPause)))
}

// poll returns the last answer of one server.
func poll(ctx context.Context, zone string, ask func(context.Context) Server, timeout time.Duration, onWait func(string, Server)) Server {
	var last Server
	nextReport := time.Now().Add(time.Second)
	_ = retry.Do(ctx, pauses(timeout), func(ctx context.Context) error { // The outcome is in last.
		if onWait != nil && time.Now().After(nextReport) {
			onWait(zone, last)
			nextReport = time.Now().Add(10 * time.Second)
		}
		last = ask(ctx)
		if last.State != Current {
			return errNotCurrent
		}
		return nil
	})
	return last
}

// probe asks one address about one zone.
type probe struct {
	primary       rfc2136.Client
	zone, address string
	wanted        *dns.SOA
	// networks are tried in order. An audit prefers TCP, since a rate limit would drop some of its many datagrams.
	networks []string
	// refusesKey says that the address has refused the key, as a secondary does.
	refusesKey bool
}

// ask first asks as the public does. Where the answer falls short, the address may show this machine another view, so it
// asks again with the key, which selects the key's own.
func (p *probe) ask(ctx context.Context) Server {
	s := p.askUnsigned(ctx)
	if s.State == Current || s.State == Unreachable || p.refusesKey {
		return s
	}
	signing := rfc2136.Client{Server: p.address, Key: p.primary.Key, Timeout: askTimeout, Connections: p.primary.Connections}
	soa, err := signing.SOA(ctx, p.zone)
	if err != nil {
		p.refusesKey = !fault.Is(err, fault.KindUnavailable)
		return s
	}
	return p.compare(ctx, soa)
}

func (p *probe) askUnsigned(ctx context.Context) Server {
	question := new(dns.Msg).SetQuestion(p.zone, dns.TypeSOA).SetEdns0(1232, false)
	question.RecursionDesired = false
	reply, err := p.exchange(ctx, p.networks[0], question)
	if err != nil || reply.Truncated {
		reply, err = p.exchange(ctx, p.networks[1], question)
	}
	if err != nil {
		return Server{Address: p.address, State: Unreachable, Detail: err.Error()}
	}
	if soa := rfc2136.OwnSOA(reply, p.zone); soa != nil {
		return p.compare(ctx, soa)
	}
	detail := fmt.Sprintf("it answers %s without the zone's SOA, so it has not loaded the zone", dns.RcodeToString[reply.Rcode])
	if reply.RecursionAvailable || len(reply.Answer) > 0 && !reply.Authoritative {
		detail = "a resolver answers in its place, so check the address, and that nothing on the way redirects DNS"
	}
	return Server{Address: p.address, State: NotAuthoritative, Detail: detail}
}

func (p *probe) exchange(ctx context.Context, network string, question *dns.Msg) (*dns.Msg, error) {
	if network == "tcp" {
		client := rfc2136.Client{Server: p.address, Unsigned: true, Timeout: askTimeout, Connections: p.primary.Connections}
		return client.Exchange(ctx, question)
	}
	reply, _, err := (&dns.Client{Timeout: askTimeout}).ExchangeContext(ctx, question, p.address)
	return reply, err
}

// compare believes that an SOA is from a copy of the zone only if the primary could have given out its serial.
func (p *probe) compare(ctx context.Context, soa *dns.SOA) Server {
	s := Server{Address: p.address, State: Foreign}
	latest := p.wanted
	if rfc2136.SerialAfter(soa.Serial, latest.Serial) { // The zone may have changed again.
		var err error
		latest, err = p.primary.SOA(ctx, p.zone)
		if err != nil {
			s.State, s.Detail = Unreachable, fmt.Sprintf("its serial %d cannot be checked: %v", soa.Serial, err)
			return s
		}
	}
	switch {
	case !strings.EqualFold(soa.Ns, latest.Ns) || !strings.EqualFold(soa.Mbox, latest.Mbox):
		s.Detail = fmt.Sprintf("it has another zone of this name, whose SOA names %s and %s", soa.Ns, soa.Mbox)
	case soa.Serial != latest.Serial && !rfc2136.SerialAfter(latest.Serial, soa.Serial):
		s.Detail = fmt.Sprintf(
			"its serial %d is past the primary's %d, so it has another zone of this name, or must transfer this one anew",
			soa.Serial, latest.Serial)
	case rfc2136.SerialAfter(p.wanted.Serial, soa.Serial):
		s.State, s.Serial, s.Detail = Behind, soa.Serial, fmt.Sprintf("it has serial %d, and the primary %d", soa.Serial, p.wanted.Serial)
	default:
		s.State, s.Serial = Current, soa.Serial
	}
	return s
}
