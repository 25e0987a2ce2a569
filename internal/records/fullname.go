package records

import (
	"slices"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/net/publicsuffix"
)

var (
	// neverInside are the endings that are not meant as a label inside a zone.
	neverInside = strings.Fields("arpa biz com edu example gov info invalid io local localdomain localhost mil net org")
	// private are the endings that sites use though they are not delegated.
	private = strings.Fields("corp home internal lan test")
	// siteParts are countries whose codes more often name a part of a site.
	siteParts = strings.Fields("ad ci gw lb mx qa")
)

// looksFull guesses whether a name outside the zones, written without the final dot, was meant as a full name.
// Many top-level domains are everyday words, so api.dev is taken as relative, and www.example.dev as full.
func (p *Publisher) looksFull(name string) bool {
	labels := dns.SplitDomainName(name)
	if len(labels) < 2 {
		return false
	}
	last := labels[len(labels)-1]
	_, delegated := publicsuffix.PublicSuffix("x." + last)
	switch {
	case slices.Contains(neverInside, last):
		return true
	case slices.Contains(siteParts, last):
	case delegated && len(last) == 2, len(labels) > 2 && (delegated || slices.Contains(private, last)):
		return true
	}
	return slices.ContainsFunc(p.Zones, func(zone string) bool {
		return dns.CompareDomainName(dns.CanonicalName(zone), name) > 0
	})
}
