package standin

import (
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"sync"

	"github.com/coredns/coredns/plugin/acl"
	"github.com/infobloxopen/go-trees/iptree"
	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// accessList tells which queries the acl plugin allows. It leaves the others to the plugin, which answers and counts them.
type accessList struct {
	rules []aclRule
	// allowed makes the series at its first use, as the plugin does.
	allowed func() prometheus.Counter
}

type aclRule struct {
	zones    []dnsname.Name
	policies []aclPolicy
}

type aclPolicy struct {
	allow    bool
	types    []uint16 // TypeNone stands for all
	networks *iptree.Tree
}

// readACL reads the plugin's private fields. The only other way to a verdict is to run its handler, which would count a
// refusal that the chain then counts again, and would cost a query from each new address more than its answer does.
func readACL(h acl.ACL, server string) (*accessList, error) {
	const actionAllow = 1
	list := &accessList{
		allowed: sync.OnceValue(func() prometheus.Counter { return acl.RequestAllowCount.WithLabelValues(server, "") }),
	}
	for _, private := range h.Rules {
		fields := reflect.ValueOf(private)
		var rule aclRule
		for _, text := range fields.FieldByName("zones").Seq2() {
			zone, ok := parseZone(text.String())
			if !ok {
				return nil, fmt.Errorf("acl for %q", text.String())
			}
			rule.zones = append(rule.zones, zone)
		}
		for _, policy := range fields.FieldByName("policies").Seq2() {
			var types []uint16
			for _, qtype := range policy.FieldByName("qtypes").MapKeys() {
				types = append(types, uint16(qtype.Uint()))
			}
			rule.policies = append(rule.policies, aclPolicy{
				allow:    policy.FieldByName("action").Int() == actionAllow,
				types:    types,
				networks: (*iptree.Tree)(policy.FieldByName("filter").UnsafePointer()),
			})
		}
		list.rules = append(list.rules, rule)
	}
	return list, nil
}

var wholeAddress = net.CIDRMask(128, 128)

// allows follows the first policy that matches, in any rule for the name. If none does, the query is allowed.
func (l *accessList) allows(name dnsname.Name, qtype uint16, source netip.Addr) bool {
	address := source.As16()
	host := net.IPNet{IP: address[:], Mask: wholeAddress} // The tree's own GetByIP would allocate this.
	if source.Is4() {
		host = net.IPNet{IP: host.IP.To4(), Mask: wholeAddress[:net.IPv4len]}
	}
	for _, rule := range l.rules {
		if !slices.ContainsFunc(rule.zones, name.Within) {
			continue
		}
		for _, policy := range rule.policies {
			if policy.matches(qtype, &host) {
				return policy.allow
			}
		}
	}
	return true
}

func (p aclPolicy) matches(qtype uint16, source *net.IPNet) bool {
	if !slices.Contains(p.types, dns.TypeNone) && !slices.Contains(p.types, qtype) {
		return false
	}
	_, listed := p.networks.GetByNet(source)
	return listed
}
