package declaration

import "github.com/tenantzone/tenantzone/internal/spelling"

// AppRole is the one field that is not the engine's. It says whether the tenant gets an entity and an AppRole.
const AppRole = "approle"

// schema is what one kind of object may hold.
type schema struct {
	noun   string
	name   spelling.Func
	fields map[string]parser
	lists  map[string]*schema
}

var siteSchema = &schema{noun: "the file", lists: map[string]*schema{"pools": poolSchema, "tenants": tenantSchema}}

var configSchema = &schema{noun: "config", fields: map[string]parser{
	"domain":               text(spelling.HostName),
	"organization":         optional(spelling.Printable(64)),
	"site":                 optional(spelling.Printable(46)),
	"tenant_network":       optional(spelling.ReversePrefix),
	"tenant_prefix_length": number(8, 30),
	"reserved_names":       list(spelling.Label, 0, 10_000),
	"cert_ttl":             duration(1),
	"renew_before":         duration(1),
	"base_url":             optional(spelling.BaseURL),
	"crl_url":              optional(spelling.WebURL),
	"issuer_url":           optional(spelling.WebURL),
	"acme":                 boolean,
	"acme_ttl":             duration(1),
}}

var poolSchema = &schema{noun: "pool", name: spelling.PathLabel, fields: map[string]parser{
	"nameservers":   list(spelling.HostName, 1, 32),
	"addresses":     list(spelling.Address, 1, 32),
	"update_server": text(spelling.Endpoint),
	"primary":       text(spelling.HostName),
	"hostmaster":    text(spelling.Mailbox),
	"ttl":           duration(0),
	"negative_ttl":  duration(0),
	"refresh":       duration(1),
	"retry":         duration(1),
	"expire":        duration(1),
	"match_clients": list(spelling.Prefix, 0, 256),
	"attributes":    pairs,
	"site_zones":    list(spelling.HostName, 0, 256),
	"dnssec":        boolean,
}, lists: map[string]*schema{
	"peers": {noun: "peer", name: spelling.PathLabel, fields: map[string]parser{"address": text(spelling.Address)}},
}}

var (
	identities = list(spelling.Identity, 0, 1000)
	limit      = number(0, maxNumber)
)

var tenantSchema = &schema{noun: "tenant", name: spelling.TenantName, fields: map[string]parser{
	AppRole:              boolean,
	"index":              index,
	"networks":           list(spelling.ReversePrefix, 0, 64),
	"pools":              list(spelling.PathLabel, 1, 16),
	"pool_attributes":    pairs,
	"allowed_zones":      list(spelling.HostName, 0, 64),
	"entity_ids":         identities,
	"group_ids":          identities,
	"allow_update_from":  list(spelling.Prefix, 0, 256),
	"suspended":          boolean,
	"auto_ptr":           boolean,
	"allow_subdomains":   boolean,
	"allow_wildcards":    boolean,
	"allow_apex":         boolean,
	"allow_ip_sans":      boolean,
	"allow_client_certs": boolean,
	"max_records":        limit,
	"max_bytes":          size,
	"max_update_rate":    limit,
	"max_keys":           limit,
	"max_zones":          limit,
	"max_certs":          limit,
	"metadata":           pairs,
}, lists: map[string]*schema{
	"peers": {noun: "peer", name: spelling.PathLabel, fields: map[string]parser{
		"address": text(spelling.Address),
		"pool":    text(spelling.PathLabel),
	}},
	"roles": {noun: "role", name: spelling.PathLabel, fields: map[string]parser{
		"entity_ids": identities,
		"group_ids":  identities,
		"names":      list(spelling.Pattern, 1, 100),
		"types":      list(spelling.RecordType, 0, 100),
	}},
	"zones": {noun: "zone", name: spelling.HostName, fields: map[string]parser{
		"pools":       list(spelling.PathLabel, 1, 16),
		"description": optional(spelling.Printable(512)),
		"metadata":    pairs,
	}},
}}
