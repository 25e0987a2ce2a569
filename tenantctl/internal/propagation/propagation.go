// Package propagation finds out whether the servers that the public asks have a zone as its primary has it.
package propagation

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/rfc2136"
)

// State is what one address has of a zone.
type State string

// The states. Foreign is another zone of the same name.
const (
	Current          State = "current"
	Behind           State = "behind"
	Foreign          State = "foreign"
	NotAuthoritative State = "not_authoritative"
	Unreachable      State = "unreachable"
)

const (
	askTimeout = 2 * time.Second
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

// Checker compares addresses with a primary, whose signed answer is the measure.
type Checker struct {
	Primary   rfc2136.Client
	Addresses []string
	// Notice, if set, hears every few seconds of a server that is still awaited.
	Notice func(zone string, s Server)
}

// Await asks each address until it has the serial that the primary has now, or patience ends. It asks at least once.
// An error is the primary's: what the addresses said is in the result.
func (c Checker) Await(ctx context.Context, zone string, patience time.Duration) (Zone, error) {
	wanted, err := c.Primary.SOA(ctx, zone)
	if err != nil {
		return Zone{}, err
	}
	result := Zone{Zone: zone, Serial: wanted.Serial, Servers: make([]Server, len(c.Addresses))}
	end := time.Now().Add(patience)
	var all sync.WaitGroup
	for i, address := range c.Addresses {
		all.Go(func() {
			w := watch{primary: c.Primary, zone: zone, address: rfc2136.HostPort(address), wanted: wanted}
			notice := time.Now().Add(time.Second)
			for pause := 25 * time.Millisecond; ; pause = min(2*pause, maxPause) {
				s := w.look(ctx)
				if result.Servers[i] = s; s.State == Current || !time.Now().Before(end) {
					return
				}
				if c.Notice != nil && time.Now().After(notice) {
					c.Notice(zone, s)
					notice = time.Now().Add(10 * time.Second)
				}
				select {
				case <-ctx.Done():
					return
				case <-time.After(min(pause, time.Until(end))):
				}
			}
		})
	}
	all.Wait()
	return result, ctx.Err()
}

// watch follows one zone at one address.
type watch struct {
	primary       rfc2136.Client
	zone, address string
	wanted        *dns.SOA
	// keyless says that the address has turned the key down, as a secondary does.
	keyless bool
}

// look asks as the public does. Where the answer falls short, the address may show this machine another view, so it
// asks again with the key, which selects the key's own.
func (w *watch) look(ctx context.Context) Server {
	s := w.askOpenly(ctx)
	if s.State == Current || s.State == Unreachable || w.keyless {
		return s
	}
	soa, err := rfc2136.Client{Server: w.address, Key: w.primary.Key, Timeout: askTimeout}.SOA(ctx, w.zone)
	if err != nil {
		w.keyless = !fault.Is(err, fault.KindUnavailable)
		return s
	}
	return w.judge(ctx, soa)
}

func (w *watch) askOpenly(ctx context.Context) Server {
	question := new(dns.Msg).SetQuestion(w.zone, dns.TypeSOA).SetEdns0(1232, false)
	question.RecursionDesired = false
	reply, _, err := (&dns.Client{Timeout: askTimeout}).ExchangeContext(ctx, question, w.address)
	if err != nil || reply.Truncated {
		reply, _, err = (&dns.Client{Net: "tcp", Timeout: askTimeout}).ExchangeContext(ctx, question, w.address)
	}
	if err != nil {
		return Server{Address: w.address, State: Unreachable, Detail: err.Error()}
	}
	if soa := rfc2136.OwnSOA(reply, w.zone); soa != nil {
		return w.judge(ctx, soa)
	}
	detail := fmt.Sprintf("it answers %s without the zone's SOA, so it has not loaded the zone", dns.RcodeToString[reply.Rcode])
	if reply.RecursionAvailable || len(reply.Answer) > 0 && !reply.Authoritative {
		detail = "a resolver answers in its place, so check the address, and that nothing on the way redirects DNS"
	}
	return Server{Address: w.address, State: NotAuthoritative, Detail: detail}
}

// judge takes a serial for a copy's only if the primary could have given it out.
func (w *watch) judge(ctx context.Context, soa *dns.SOA) Server {
	s := Server{Address: w.address, State: Foreign}
	latest := w.wanted
	if after(soa.Serial, latest.Serial) { // the zone may have changed again
		var err error
		if latest, err = w.primary.SOA(ctx, w.zone); err != nil {
			s.State, s.Detail = Unreachable, fmt.Sprintf("its serial %d cannot be checked: %v", soa.Serial, err)
			return s
		}
	}
	switch {
	case !strings.EqualFold(soa.Ns, latest.Ns) || !strings.EqualFold(soa.Mbox, latest.Mbox):
		s.Detail = fmt.Sprintf("it has another zone of this name, whose SOA names %s and %s", soa.Ns, soa.Mbox)
	case soa.Serial != latest.Serial && !after(latest.Serial, soa.Serial):
		s.Detail = fmt.Sprintf("its serial %d is past the primary's %d, so it has another zone of this name, or must transfer this one anew",
			soa.Serial, latest.Serial)
	case after(w.wanted.Serial, soa.Serial):
		s.State, s.Serial, s.Detail = Behind, soa.Serial, fmt.Sprintf("it has serial %d, and the primary %d", soa.Serial, w.wanted.Serial)
	default:
		s.State, s.Serial = Current, soa.Serial
	}
	return s
}

// after compares serials, which wrap around (RFC 1982).
func after(a, b uint32) bool { return int32(a-b) > 0 }
