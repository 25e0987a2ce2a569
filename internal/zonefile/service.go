package zonefile

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

var serviceKeys = map[string]dns.SVCBKey{
	"mandatory": dns.SVCB_MANDATORY, "alpn": dns.SVCB_ALPN, "no-default-alpn": dns.SVCB_NO_DEFAULT_ALPN, "port": dns.SVCB_PORT,
	"ipv4hint": dns.SVCB_IPV4HINT, "ech": dns.SVCB_ECHCONFIG, "ipv6hint": dns.SVCB_IPV6HINT, "dohpath": dns.SVCB_DOHPATH,
	"ohttp": dns.SVCB_OHTTP,
}

// serviceTarget is the one name in a record's data that BIND takes in quotes too.
func serviceTarget(e *encoder) { e.putName(e.take("a name").text) }

// serviceParameters is the end of SVCB and HTTPS: pairs in any order, which are stored by key (RFC 9460 §2.1, §2.2).
func serviceParameters(e *encoder) {
	values := map[dns.SVCBKey][]byte{}
	for e.more() {
		name, text, hasValue := strings.Cut(e.next("a parameter"), "=")
		if hasValue && text == "" && e.more() && e.words[0].attached {
			text = e.take("a value").text
		}
		key := e.serviceKey(name)
		if _, repeated := values[key]; repeated {
			e.fail("the parameter %s is there twice: part its values with commas", name)
		}
		values[key] = e.serviceValue(name, text)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		e.put(uint64(key), 2)
		e.put(uint64(len(values[key])), 2)
		e.out = append(e.out, values[key]...)
	}
}

func (e *encoder) serviceKey(name string) dns.SVCBKey {
	if key, ok := serviceKeys[name]; ok {
		return key
	}
	digits, numbered := strings.CutPrefix(name, "key")
	key, err := strconv.ParseUint(digits, 10, 16)
	if !numbered || err != nil {
		e.fail("%.80q is not a parameter, such as alpn, port or key65000", name)
	}
	return dns.SVCBKey(key)
}

// serviceValue reads a value. Under a key that is given by its number, that is plain bytes, whichever key it is.
func (e *encoder) serviceValue(name, text string) []byte {
	raw := e.unescape(text)
	value := &encoder{}
	switch name {
	case "mandatory":
		var keys []dns.SVCBKey
		for item := range strings.SplitSeq(string(raw), ",") {
			keys = append(keys, value.serviceKey(item))
		}
		slices.Sort(keys)
		for _, key := range keys {
			value.put(uint64(key), 2)
		}
	case "alpn", "no-default-alpn", "port", "ipv4hint", "ipv6hint", "ech", "ohttp":
		const beforeValue = 7 // the priority, the root, the key and the length
		data := value.byLibrary(dns.TypeSVCB, "1 . "+name+`="`+text+`"`)
		value.out = data[min(beforeValue, len(data)):]
	default:
		return raw
	}
	e.check(value.err)
	return value.out
}
