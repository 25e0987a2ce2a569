package zonefile

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/tenantzone/tenantzone/api/rrtype"
)

// Signing reports the types that signing a zone makes.
func Signing(recordType uint16) bool {
	return slices.Contains([]uint16{
		dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeNSEC3PARAM, dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY,
		dns.TypeSIG, dns.TypeNXT, 65534, // the last is where BIND notes how far it has signed
	}, recordType)
}

// ServersOwn reports the records that a server keeps for itself: the SOA, the apex NS set and those of signing.
func ServersOwn(zone, name string, recordType uint16) bool {
	return recordType == dns.TypeSOA || recordType == dns.TypeNS && strings.EqualFold(name, zone) || Signing(recordType)
}

// layouts has the fields of each type's text form. A type that is not here has only the generic form (RFC 3597 §5).
//
// The DNS library's parsers of whole records are not used. They refuse spellings that BIND takes, such as a NAPTR with no
// quotes, and silently change others, such as an HINFO of three words. They also do not say which names were relative.
// The library does parse the fields that it gets right: a LOC's numbers, a type bitmap and the parameters of SVCB.
var layouts = map[uint16][]field{
	dns.TypeA:          {ipv4},
	dns.TypeAAAA:       {ipv6},
	dns.TypeAFSDB:      {u16, domain},
	dns.TypeAMTRELAY:   {u8, relay},
	dns.TypeAPL:        {zeroOrMore(addressPrefix)},
	dns.TypeATMA:       {atmAddress},
	dns.TypeAVC:        {texts},
	dns.TypeCAA:        {u8, oneText, bareText},
	dns.TypeCERT:       {named(2, certificateTypes), u16, algorithm, base64Rest},
	dns.TypeCNAME:      {domain},
	dns.TypeCSYNC:      {u32, u16, typeBitmap},
	dns.TypeDHCID:      {base64Rest},
	dns.TypeDLV:        delegationSigner,
	dns.TypeDNAME:      {domain},
	dns.TypeDS:         delegationSigner,
	dns.TypeEID:        {hexRest},
	dns.TypeEUI48:      {hexGroups(6, 1, "-")},
	dns.TypeEUI64:      {hexGroups(8, 1, "-")},
	dns.TypeGPOS:       {oneText, oneText, oneText},
	dns.TypeHINFO:      {oneText, oneText},
	dns.TypeHIP:        {hostIdentity, zeroOrMore(domain)},
	dns.TypeHTTPS:      {u16, serviceTarget, serviceParameters},
	dns.TypeIPSECKEY:   {u8, gateway, optional(base64Rest)},
	dns.TypeISDN:       {oneText, optional(oneText)},
	dns.TypeKEY:        publicKey,
	dns.TypeKX:         {u16, domain},
	dns.TypeL32:        {u16, ipv4},
	dns.TypeL64:        {u16, hexGroups(4, 2, ":")},
	dns.TypeLOC:        {location},
	dns.TypeLP:         {u16, domain},
	dns.TypeMB:         {domain},
	dns.TypeMD:         {domain},
	dns.TypeMF:         {domain},
	dns.TypeMG:         {domain},
	dns.TypeMINFO:      {domain, domain},
	dns.TypeMR:         {domain},
	dns.TypeMX:         {u16, domain},
	dns.TypeNAPTR:      {u16, u16, oneText, oneText, oneText, domain},
	dns.TypeNID:        {u16, hexGroups(4, 2, ":")},
	dns.TypeNIMLOC:     {hexRest},
	dns.TypeNINFO:      {texts},
	dns.TypeNS:         {domain},
	dns.TypeNSAPPTR:    {domain},
	dns.TypeOPENPGPKEY: {base64Rest},
	dns.TypePTR:        {domain},
	dns.TypePX:         {u16, domain, domain},
	dns.TypeRESINFO:    {texts},
	dns.TypeRKEY:       publicKey,
	dns.TypeRP:         {domain, domain},
	dns.TypeRT:         {u16, domain},
	dns.TypeSMIMEA:     {u8, u8, u8, hexRest},
	dns.TypeSOA:        {domain, domain, u32, period, period, period, period},
	dns.TypeSPF:        {texts},
	dns.TypeSRV:        {u16, u16, u16, domain},
	dns.TypeSSHFP:      {u8, u8, digest(map[byte]int{1: 20, 2: 32})},
	dns.TypeSVCB:       {u16, serviceTarget, serviceParameters},
	dns.TypeTA:         delegationSigner,
	dns.TypeTALINK:     {domain, domain},
	dns.TypeTLSA:       {u8, u8, u8, hexRest},
	dns.TypeTXT:        {texts},
	dns.TypeUID:        {u32},
	dns.TypeGID:        {u32},
	dns.TypeUINFO:      {oneText},
	dns.TypeURI:        {u16, u16, bareText},
	dns.TypeX25:        {oneText},
	dns.TypeZONEMD:     {u32, u8, u8, digest(map[byte]int{1: 48, 2: 64})},
	rrtype.A6:          {a6Address},
	rrtype.BRID:        {base64Rest},
	rrtype.DOA:         {u32, u32, u8, oneText, objectData},
	rrtype.DSYNC:       {typeField, named(1, map[string]uint16{"NOTIFY": 1}), u16, domain},
	rrtype.HHIT:        {base64Rest},
	rrtype.NSAP:        {nsapAddress},
	rrtype.SINK:        {u8, u8, u8, optional(base64Rest)},
	rrtype.WALLET:      {texts},
	rrtype.WKS:         {ipv4, services},
}

var (
	delegationSigner = []field{u16, algorithm, named(1, digestTypes), digest(map[byte]int{1: 20, 2: 32, 4: 48})}
	publicKey        = []field{keyFlags, named(1, keyProtocols), algorithm, optional(base64Rest)}

	// algorithm has BIND's names, and the library's where they differ.
	algorithm = named(1, map[string]uint16{
		"RSAMD5": 1, "DH": 2, "DSA": 3, "RSASHA1": 5, "NSEC3DSA": 6, "DSA-NSEC3-SHA1": 6, "NSEC3RSASHA1": 7,
		"RSASHA1-NSEC3-SHA1": 7, "RSASHA256": 8, "RSASHA512": 10, "ECCGOST": 12, "ECC-GOST": 12, "ECDSAP256SHA256": 13,
		"ECDSA256": 13, "ECDSAP384SHA384": 14, "ECDSA384": 14, "ED25519": 15, "ED448": 16, "INDIRECT": 252,
		"PRIVATEDNS": 253, "PRIVATEOID": 254,
	})
	digestTypes      = map[string]uint16{"SHA-1": 1, "SHA1": 1, "SHA-256": 2, "SHA256": 2, "GOST": 3, "SHA-384": 4, "SHA384": 4}
	keyProtocols     = map[string]uint16{"NONE": 0, "TLS": 1, "EMAIL": 2, "DNSSEC": 3, "IPSEC": 4, "ALL": 255}
	certificateTypes = map[string]uint16{
		"PKIX": 1, "SPKI": 2, "PGP": 3, "IPKIX": 4, "ISPKI": 5, "IPGP": 6, "ACPKIX": 7, "IACPKIX": 8, "URI": 253, "OID": 254,
	}
)
