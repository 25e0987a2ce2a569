package records

import (
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// topLevel holds the endings that are seldom meant as a label inside a zone. The whole list of top-level domains would
// also take api.dev, web.prod and www.app for full names.
var topLevel = strings.Fields("arpa biz com edu example gov info invalid io local localdomain localhost mil net org")

// countryLike are labels of two letters that are more often a part of a site than a country.
var countryLike = strings.Fields("ad ci db dc gw lb mx ns qa vm")

// looksFull guesses whether a name outside the zones, written without the final dot, was meant as a full name.
func (p *Publisher) looksFull(name string) bool {
	labels := dns.SplitDomainName(name)
	if len(labels) < 2 {
		return false
	}
	last := labels[len(labels)-1]
	country := len(last) == 2 && strings.Trim(last, "abcdefghijklmnopqrstuvwxyz") == "" && !slices.Contains(countryLike, last)
	if country || slices.Contains(topLevel, last) {
		return true
	}
	return slices.ContainsFunc(p.Zones, func(zone string) bool {
		return dns.CompareDomainName(dns.CanonicalName(zone), name) > 0
	})
}
