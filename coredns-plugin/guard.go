package tenantzone

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/guard"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/ratelimit"
)

const (
	maxSlip   = 10
	maxExempt = 256 // each response is compared with all of them
)

// guardSettings are the properties for cookies and the rate limit.
type guardSettings struct {
	cookies    bool
	secretFile string
	rate       int // 0 is off
	tuning     limitTuning
}

type limitTuning struct {
	slip, ipv4Bits, ipv6Bits int
	exempt                   string // separated by spaces, so that settings compare with ==
}

var defaultTuning = limitTuning{slip: 2, ipv4Bits: 24, ipv6Bits: 56}

// processSecret lasts as long as the process, so that a reload voids no cookie.
var processSecret = sync.OnceValue(cookie.Random)

func (g *guardSettings) properties(file func(path string, to *string) error) map[string]property {
	number := func(text string, least, most int, to *int) (err error) {
		*to, err = strconv.Atoi(text)
		if err != nil || *to < least || *to > most {
			return fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		return nil
	}
	t := &g.tuning
	return map[string]property{
		"cookies": {"[SECRET_FILE]", 0, 1, func(a []string) error {
			g.cookies = true
			if len(a) == 0 {
				return nil
			}
			isSecret := len(a[0]) == 32 && strings.Trim(a[0], "0123456789abcdefABCDEF") == ""
			if isSecret || strings.EqualFold(a[0], "on") || strings.EqualFold(a[0], "off") {
				return errors.New(
					"the argument is a file that holds the secret: give none for a random one, or leave the line out for no cookies")
			}
			return file(a[0], &g.secretFile)
		}},
		"rate_limit":      {"RESPONSES_PER_SECOND", 1, 1, func(a []string) error { return number(a[0], 1, ratelimit.MaxRate, &g.rate) }},
		"rate_limit_slip": {"N", 1, 1, func(a []string) error { return number(a[0], 0, maxSlip, &t.slip) }},
		"rate_limit_prefixes": {"IPV4_LENGTH IPV6_LENGTH", 2, 2, func(a []string) error {
			return errors.Join(number(strings.TrimPrefix(a[0], "/"), 1, 32, &t.ipv4Bits),
				number(strings.TrimPrefix(a[1], "/"), 1, 128, &t.ipv6Bits))
		}},
		"rate_limit_exempt": {"NETWORK...", 1, -1, func(a []string) error {
			t.exempt = strings.Join(a, " ")
			_, err := parseNetworks(t.exempt)
			return err
		}},
	}
}

// parseNetworks takes a lone address for the network of just that address.
func parseNetworks(list string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for text := range strings.FieldsSeq(list) {
		network, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			network, err = address.Prefix(address.BitLen())
		}
		switch {
		case err != nil || network.Addr().Is4In6():
			return nil, fmt.Errorf("%q is not a network: list ones such as 192.0.2.0/24 or 2001:db8::/32, with spaces between", text)
		case len(networks) == maxExempt:
			return nil, fmt.Errorf("there are more than %d networks: list fewer and wider ones", maxExempt)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func (g guardSettings) check() error {
	if g.rate == 0 && g.tuning != defaultTuning {
		return errors.New("rate_limit is missing, so the lines that tune it do nothing: add one such as rate_limit 20")
	}
	return nil
}

// open reads the secret file, so each reload does.
func (g guardSettings) open() (defences guard.Guard, err error) {
	if g.secretFile != "" {
		defences.Cookies, err = cookie.Load(g.secretFile)
		if err != nil {
			return defences, fmt.Errorf("cookies: %w", err)
		}
	} else if g.cookies {
		defences.Cookies = processSecret()
	}
	if t := g.tuning; g.rate > 0 {
		config := ratelimit.Config{Rate: g.rate, Slip: t.slip, IPv4Bits: t.ipv4Bits, IPv6Bits: t.ipv6Bits}
		config.Exempt, err = parseNetworks(t.exempt)
		if err != nil {
			return defences, err
		}
		defences.Limiter = ratelimit.New(config, time.Now())
	}
	return defences, nil
}
