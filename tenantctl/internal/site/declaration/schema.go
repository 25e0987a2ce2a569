package declaration

// AppRole is the one field that is not the engine's. It says whether the tenant gets an entity and an AppRole.
const AppRole = "approle"

// schema is what one kind of object may hold.
type schema struct {
	noun   string
	name   normalizer
	fields map[string]parser
	lists  map[string]*schema
}

var siteSchema = &schema{noun: "the file", lists: map[string]*schema{"pools": poolSchema, "tenants": tenantSchema}}

var configSchema = &schema{noun: "config", fields: map[string]parser{
	"domain":               text(hostName),
	"organization":         optional(printable(64)),
	"site":                 optional(printable(46)),
	"tenant_network":       optional(reversePrefix),
	"tenant_prefix_length": number(8, 30),
	"reserved_names":       list(label, 0, 10_000),
	"cert_ttl":             duration(1),
	"renew_before":         duration(1),
	"base_url":             optional(baseURL),
	"crl_url":              optional(webURL),
	"issuer_url":           optional(webURL),
	"acme":                 boolean,
	"acme_ttl":             duration(1),
}}

var poolSchema = &schema{noun: "pool", name: pathLabel, fields: map[string]parser{
	"nameservers":   list(hostName, 1, 32),
	"addresses":     list(address, 1, 32),
	"update_server": text(endpoint),
	"primary":       text(hostName),
	"hostmaster":    text(mailbox),
	"ttl":           duration(0),
	"negative_ttl":  duration(0),
	"refresh":       duration(1),
	"retry":         duration(1),
	"expire":        duration(1),
	"match_clients": list(prefix, 0, 256),
	"attributes":    pairs,
	"site_zones":    list(hostName, 0, 256),
	"dnssec":        boolean,
}, lists: map[string]*schema{
	"peers": {noun: "peer", name: pathLabel, fields: map[string]parser{"address": text(address)}},
}}

var (
	identities = list(identity, 0, 1000)
	limit      = number(0, maxNumber)
)

var tenantSchema = &schema{noun: "tenant", name: tenantName, fields: map[string]parser{
	AppRole:             boolean,
	"index":             index,
	"networks":          list(reversePrefix, 0, 64),
	"pools":             list(pathLabel, 1, 16),
	"pool_attributes":   pairs,
	"allowed_zones":     list(hostName, 0, 64),
	"entity_ids":        identities,
	"group_ids":         identities,
	"allow_update_from": list(prefix, 0, 256),
	"suspended":         boolean,
	"auto_ptr":          boolean,
	"allow_subdomains":  boolean,
	"allow_wildcards":   boolean,
	"allow_apex":        boolean,
	"allow_ip_sans":     boolean,
	"max_records":       limit,
	"max_bytes":         size,
	"max_update_rate":   limit,
	"max_keys":          limit,
	"max_zones":         limit,
	"max_certs":         limit,
	"metadata":          pairs,
}, lists: map[string]*schema{
	"peers": {noun: "peer", name: pathLabel, fields: map[string]parser{"address": text(address), "pool": text(pathLabel)}},
	"roles": {noun: "role", name: pathLabel, fields: map[string]parser{
		"entity_ids": identities,
		"group_ids":  identities,
		"names":      list(pattern, 1, 100),
		"types":      list(recordType, 0, 100),
	}},
	"zones": {noun: "zone", name: hostName, fields: map[string]parser{
		"pools":       list(pathLabel, 1, 16),
		"description": optional(printable(512)),
		"metadata":    pairs,
	}},
}}
