package guard

import (
	"encoding/hex"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/cookie"
)

// Cookie is what one request's cookie proves, and the cookie for its reply. The zero value is a request with none.
type Cookie struct {
	State cookie.State
	reply [cookie.Size]byte
}

// CheckCookie reads the data of a request's OPT record. It counts nothing, since the fast path may yet leave the
// request to the plugin chain.
func (g Guard) CheckCookie(options []byte, source netip.Addr, now time.Time) Cookie {
	if g.Cookies == nil || len(options) == 0 {
		return Cookie{}
	}
	state, reply := g.Cookies.Check(options, source, now)
	return Cookie{state, reply}
}

// AppendOption appends the reply's cookie, if it gets one, to the data of an OPT record.
func (c Cookie) AppendOption(options []byte) []byte {
	if !c.State.Answerable() {
		return options
	}
	return cookie.AppendOption(options, c.reply)
}

// RemoveFrom returns options without their cookies, if it is for the guard to answer the request's.
func (c Cookie) RemoveFrom(options []dns.EDNS0) []dns.EDNS0 {
	if !c.State.Answerable() {
		return options
	}
	return slices.DeleteFunc(slices.Clone(options), func(o dns.EDNS0) bool { return o.Option() == dns.EDNS0COOKIE })
}

// AddTo returns options with the reply's cookie, in the place of any that a plugin has put there.
func (c Cookie) AddTo(options []dns.EDNS0) []dns.EDNS0 {
	if !c.State.Answerable() {
		return options
	}
	return append(c.RemoveFrom(options), &dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: hex.EncodeToString(c.reply[:])})
}
