package records

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/rfc2136"
	"github.com/tenantzone/tenantzone/internal/statefile"
	"github.com/tenantzone/tenantzone/internal/zonefile"
)

// Pull is an Import from another server, by AXFR. A repeat also removes what an earlier one brought and the source has
// since lost. Nothing is sent unless the transfer is whole.
type Pull struct {
	Source rfc2136.Client
	// Zone is the zone's name, here and at the source. If it is empty, that is the key's first.
	Zone string
	// Prune removes every record that the source lacks. It takes Force to remove more than half of the zone.
	Prune, Force bool
	// StateDir is where it remembers what it brought.
	StateDir string
}

// Apply sends the records and then the serial, as Import does.
func (o Pull) Apply(ctx context.Context, p *Publisher, dryRun bool) (Result, error) {
	zone, err := p.Zone(ctx, o.Zone)
	if err != nil {
		return Result{}, err
	}
	path := o.ledgerPath(p, zone)
	if !dryRun {
		unlock, err := statefile.Lock(ctx, path)
		if err != nil {
			return Result{}, err
		}
		defer unlock()
	}
	earlier, err := loadLedger(path)
	if err != nil {
		return Result{}, err
	}
	file, err := o.transfer(ctx, zone)
	if err != nil {
		return Result{}, err
	}
	brought := ledgerOf(file.Records)
	// The records are noted before they are sent, so that a run which is killed leaves none that the next does not know.
	either := maps.Clone(brought)
	maps.Copy(either, earlier)
	if !dryRun {
		if err := either.save(path); err != nil {
			return Result{}, err
		}
	}

	rules := importRules{origin: "the zone at " + o.Source.Server, prune: o.Prune, force: o.Force, pulled: true}
	if len(either) > len(brought) {
		rules.earlier = earlier
	}
	result, err := rules.apply(ctx, p, zone, file, dryRun)
	if err != nil || dryRun {
		return result, err
	}
	return result, brought.save(path)
}

func (o Pull) transfer(ctx context.Context, zone string) (*zonefile.File, error) {
	var all []dns.RR
	// Signing's records can take far more memory than the rest. So they are counted, and one of each type stands for the others.
	var signing map[string]int
	err := fault.Retry(ctx, o.Source.RetryFor, o.Source.OnRetry, func() error {
		all, signing = nil, map[string]int{}
		return o.Source.Walk(ctx, zone, func(rr dns.RR) {
			if h := rr.Header(); zonefile.Signing(h.Rrtype) {
				typeName := rrtype.Type(h.Rrtype).String()
				signing[typeName]++
				if signing[typeName] > 1 {
					return
				}
			}
			all = append(all, rr)
		})
	})
	switch rcode := rfc2136.Rcode(err); {
	case rcode == dns.RcodeRefused || rcode == dns.RcodeNotAuth: // Knot and PowerDNS say NOTAUTH where BIND says REFUSED.
		return nil, fault.Refused("%s answered %s to the transfer of %s: check that it serves the zone, and let this machine "+
			"transfer it, or give a key that may with --from-key-file", o.Source.Server, dns.RcodeToString[rcode], zone)
	case err != nil:
		return nil, fmt.Errorf("the transfer of %s failed, so nothing was changed: %w", zone, err)
	}
	file, err := zonefile.FromTransfer(zone, all)
	if err != nil {
		return nil, fault.Refused("the transfer from %s: %w", o.Source.Server, err)
	}
	maps.Copy(file.Skipped, signing)
	return file, nil
}

// ledgerPath differs for each key at the source, since the key may choose the view.
func (o Pull) ledgerPath(p *Publisher, zone string) string {
	place := p.Client.Server
	if p.Service != nil {
		place = p.Service.place
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", zone, place, rfc2136.HostPort(o.Source.Server), o.Source.Key.Name))
	return filepath.Join(o.StateDir, "import", fmt.Sprintf("%x.json", sum[:12]))
}

// ledger has the fingerprints of the records that a Pull has brought.
type ledger map[string]bool

func ledgerOf(rrs []dns.RR) ledger {
	l := make(ledger, len(rrs))
	for _, rr := range rrs {
		l[Fingerprint(rr)] = true
	}
	return l
}

func loadLedger(path string) (ledger, error) {
	fingerprints, err := statefile.Load[[]string](path)
	l := make(ledger, len(fingerprints))
	for _, fingerprint := range fingerprints {
		l[fingerprint] = true
	}
	return l, err
}

func (l ledger) save(path string) error { return statefile.Save(path, slices.Sorted(maps.Keys(l))) }

func (l ledger) has(rr dns.RR) bool { return len(l) > 0 && l[Fingerprint(rr)] }

// Fingerprint ignores the TTL, and the case of names, which a server keeps as it first saw it. Ledgers and markers store it, so
// it must not change.
func Fingerprint(rr dns.RR) string {
	h, data := rr.Header(), zonefile.Text(rr)
	if !strings.Contains(data, `"`) {
		data = strings.ToLower(data)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", h.Name, h.Rrtype, data))
	return fmt.Sprintf("%x", sum[:10])
}
