// Package standin does for a plain query what CoreDNS's acl, log and dnstap plugins would do, so that the fast path may
// skip them. It takes its rules from their own handlers. It owns the lines and messages that have yet to be written.
package standin

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/coredns/coredns/coremain"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/acl"
	"github.com/coredns/coredns/plugin/dnstap"
	querylog "github.com/coredns/coredns/plugin/log"
	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/render"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// knownVersion is the CoreDNS whose plugins this package follows, private fields included. Before you raise it, compare
// plugin/acl, plugin/log, plugin/dnstap and plugin/pkg/replacer with the files here.
const knownVersion = "1.15.0"

// Plugins stands in for the plugins of one server block on one address. It is safe for concurrent use once all are added.
type Plugins struct {
	server string
	output *Output

	acl      *accessList
	logRules []logRule
	taps     []*dnstap.Dnstap
}

// New takes the server's address as CoreDNS spells it in its metrics.
func New(server string, output *Output) *Plugins { return &Plugins{server: server, output: output} }

// Add stands in for a plugin. If it cannot, the error names what must see each query, such as "log with {local}".
func (p *Plugins) Add(h plugin.Handler) (err error) {
	if coremain.CoreVersion != knownVersion {
		return errors.New(h.Name() + " of CoreDNS " + coremain.CoreVersion)
	}
	switch h := h.(type) {
	case acl.ACL:
		p.acl, err = readACL(h, p.server)
	case querylog.Logger:
		p.logRules, err = readLogRules(h)
	case *dnstap.Dnstap:
		p.taps, err = readTaps(h)
	default:
		err = errors.New(h.Name())
	}
	return err
}

// parseZone reports whether a plugin, which compares names as text, would match the same names as the result does.
func parseZone(text string) (name dnsname.Name, ok bool) {
	name, err := dnsname.Parse(text)
	return name, err == nil && strings.EqualFold(name.String(), text)
}

// Admits reports whether a query may go on without the chain: acl allows it, and there is room to log it. It counts nothing.
func (p *Plugins) Admits(name dnsname.Name, qtype uint16, source netip.Addr) bool {
	if len(p.logRules) > 0 && p.output.lines.isFull() || len(p.taps) > 0 && p.output.tapped.isFull() {
		return false
	}
	return p.acl == nil || p.acl.allows(name, qtype, source)
}

// Exchange is a query and its answer, as the plugins would see them.
type Exchange struct {
	From     netip.AddrPort
	Stream   bool
	At       time.Time
	Duration time.Duration

	Question       *render.Question
	Type           uint16
	EDNS, DNSSECOK bool
	UDPSize        uint16
	// Request is the query's bytes. Plugins see only the first RequestSize, since a cookie that is answered is taken out.
	Request     []byte
	RequestSize int

	Answer *zone.Answer
	// Reply is compressed, and has no OPT record. ResponseSize is with that record, and without compression.
	Reply        []byte
	ResponseSize int
}

// clientLimit is the size of the largest reply that the client says it takes.
func (x *Exchange) clientLimit() int {
	if x.Stream {
		return dns.MaxMsgSize
	}
	return max(int(x.UDPSize), dns.MinMsgSize)
}

// Recorder holds one goroutine's buffers. The zero value is ready.
type Recorder struct {
	line   []byte
	reply  []byte
	writer render.Writer
}

// Record counts and logs a query that p has admitted. It keeps nothing of x, and does not block.
func (r *Recorder) Record(p *Plugins, x *Exchange, names *dnsname.Scratch) {
	if p.acl != nil {
		p.acl.allowed().Inc()
	}
	if rule := ruleFor(p.logRules, x.Question.Name); rule != nil && rule.wants(x) {
		r.line = rule.format.appendLine(r.line[:0], x)
		p.output.lines.add(r.line...)
	}
	if len(p.taps) > 0 {
		p.output.tapped.add(r.tap(p.taps, x, names))
	}
}
