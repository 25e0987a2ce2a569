package delegation

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/internal/dnskey"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

func (z Zone) wireName() dnsname.Name { return dnsname.MustParse(z.Name.Absolute()) }

// Signable reports whether the zone's name is short enough to be signed.
func (z Zone) Signable() bool { return dnskey.Signable(z.wireName()) }

// Secure reports whether resolvers are to validate the zone.
func (z Zone) Secure() bool { return len(z.Anchors) > 0 && z.Signable() }

// anchors returns a DS record for each key, if the zone is secure.
func (z Zone) anchors() (records []*dns.DS) {
	if !z.Secure() {
		return nil
	}
	for _, key := range z.Anchors {
		record := key.DS(z.wireName(), uint32(z.Pool.TTL.Seconds()))
		record.Digest = strings.ToUpper(record.Digest)
		records = append(records, record)
	}
	return records
}

// DS returns the zone's DS records in zone-file syntax. It is empty unless the zone is secure.
func (z Zone) DS() string {
	var out strings.Builder
	for _, ds := range z.anchors() {
		fmt.Fprintf(&out, "%s %d IN DS %d %d %d %s\n", z.Name.Absolute(), ds.Hdr.Ttl, ds.KeyTag, ds.Algorithm, ds.DigestType, ds.Digest)
	}
	return out.String()
}

// DNSKEY returns the records that DS stands for.
func (z Zone) DNSKEY() string {
	if !z.Secure() {
		return ""
	}
	var out strings.Builder
	for _, public := range z.Anchors {
		key := public.DNSKEY(z.wireName(), uint32(z.Pool.TTL.Seconds()))
		fmt.Fprintf(&out, "%s %d IN DNSKEY %d %d %d %s\n",
			z.Name.Absolute(), key.Hdr.Ttl, key.Flags, key.Protocol, key.Algorithm, key.PublicKey)
	}
	return out.String()
}

// writeUnboundTrust writes lines for a server clause.
func writeUnboundTrust(out *strings.Builder, zone Zone) {
	if !zone.Secure() {
		fmt.Fprintf(out, "\tdomain-insecure: %q\n", zone.Name.Absolute())
	}
	for _, ds := range zone.anchors() {
		fmt.Fprintf(out, "\ttrust-anchor: \"%s DS %d %d %d %s\"\n", zone.Name.Absolute(), ds.KeyTag, ds.Algorithm, ds.DigestType, ds.Digest)
	}
}

// writeBINDAnchors writes a statement that may stand wherever a zone statement may, and beside others of its kind.
func writeBINDAnchors(out *strings.Builder, zones []Zone) {
	var lines strings.Builder
	for _, zone := range zones {
		for _, ds := range zone.anchors() {
			fmt.Fprintf(&lines, "\t%q static-ds %d %d %d %q;\n", zone.Name.Absolute(), ds.KeyTag, ds.Algorithm, ds.DigestType, ds.Digest)
		}
	}
	if lines.Len() > 0 {
		fmt.Fprintf(out, "trust-anchors {\n%s};\n", &lines)
	}
}

// writeBINDExceptions leaves the option out if every zone is secure, since BIND takes it only once.
func writeBINDExceptions(out *strings.Builder, zones []Zone) {
	var lines strings.Builder
	for _, zone := range zones {
		if !zone.Secure() {
			fmt.Fprintf(&lines, "\t%q;\n", zone.Name.Absolute())
		}
	}
	if lines.Len() == 0 {
		out.WriteString("# No zone needs an exception from validation.\n")
		return
	}
	fmt.Fprintf(out, "# These zones are not signed, or not yet.\nvalidate-except {\n%s};\n", &lines)
}

// Unconfirmed returns the names of the zones whose DS records a parent had better leave as they are. It is never nil.
func Unconfirmed(zones []Zone) []string {
	names := []string{}
	for _, zone := range zones {
		if zone.Unconfirmed && !zone.Automatic {
			names = append(names, zone.Name.String())
		}
	}
	return names
}
