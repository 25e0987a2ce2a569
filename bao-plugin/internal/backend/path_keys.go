package backend

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

const (
	defaultOverlap = 24 * time.Hour
	// shortSecret is the length in bytes below which an imported secret gets a warning.
	shortSecret = 16
)

var (
	scopeFields = fields{
		"names": field(framework.TypeCommaStringSlice, `The names that the key may change, relative to the tenant's zone: www, @, `+
			`* for one label, a leading ** for one or more, \* for the wildcard label. `+
			`One that ends in a dot is absolute. Empty means all.`),
		"types": field(framework.TypeCommaStringSlice,
			"The record types that the key may change, such as TXT or TYPE65280. Empty means all."),
		"pool": field(framework.TypeString, "The one pool whose servers accept the key. The default is the tenant's first."),
	}
	keySettings = scopeFields.with(fields{
		"algorithm": field(framework.TypeString, "hmac-sha256 (the default), hmac-sha384 or hmac-sha512. "+
			"Always tell it to the client: many default to another."),
		"transfer": field(framework.TypeBool, "Whether the key may transfer the tenant's zones. "+
			"Until it is written, it is true for a key with no names and no types."),
		"expire_records_after": field(framework.TypeDurationSecond, "How long a record that the key adds lasts unless it is added again. "+
			"The default, 0, is for good."),
	})
	importFields = fields{
		"key_name": field(framework.TypeString,
			"The key's name in TSIG, unique in the site. Only the operator can write it, to import a key."),
		"secret": field(framework.TypeString, "The secret, in base64. Only the operator can write it, to import a key."),
	}
	rotationFields = fields{
		"overlap": field(framework.TypeDurationSecond, "How long the present secret still works. "+
			"The default is 24h, and 0 ends every earlier secret at once."),
		"force": field(framework.TypeBool,
			"Rotate although the last overlap has not ended. The secret before that rotation stops at once."),
	}
	keyFields = keySettings.with(importFields).with(fields{
		"addresses":  field(framework.TypeStringSlice, "Where the public asks for the pool's zones, as ip:port."),
		"api_key":    field(framework.TypeString, "<key_name>:<secret>, for the X-API-Key header of the DNS server's HTTP API."),
		"key_file":   field(framework.TypeString, "The key in BIND's format, for nsupdate -k and dig -k."),
		"zones":      field(framework.TypeStringSlice, "The tenant's zones, which the key can update as far as names and types allow."),
		"server":     field(framework.TypeString, "Where to send updates, as host:port."),
		"expires_at": field(framework.TypeString, "When a key under a lease stops, in RFC 3339. Empty for any other."),
		"previous_expires_at": field(framework.TypeString, "When the secret before the last rotation stops, in RFC 3339. "+
			"Empty if there is none that works."),
	})
)

// keyPaths serves a tenant's keys/.
type keyPaths struct {
	sessions sessions
	keys     tenancy.Keys
	handout  keyHandout
	servers  *servers.Tracker
}

func (p keyPaths) routes() []route {
	var routes []route
	for _, prefix := range tenantPrefixes {
		segments := prefix.segments.with(fields{
			"key": field(framework.TypeString, "The key's name: one DNS label in lower case. Onboarding makes the key named default."),
		})
		write := operation{
			summary: "Make or change a key.", takes: keySettings.with(importFields), returns: keyFields,
			handle: p.withKey(prefix, p.writeKey),
		}
		if !prefix.operator {
			write.takes, write.operatorOnly = keySettings, importFields
		}
		routes = append(routes, route{
			pattern:    prefix.pattern + "/keys/?",
			name:       prefix.name + "-keys",
			segments:   prefix.segments,
			synopsis:   "A tenant's TSIG keys.",
			help:       "Lists the names of the keys, in pages. Keys from creds are not among them.",
			operations: keyColumns.listing("List a tenant's keys.", p.sessions.forAdministrators(prefix, listKeys)),
		}, route{
			pattern:  prefix.pattern + "/keys/" + segment("key"),
			name:     prefix.name + "-key",
			segments: segments,
			synopsis: "A TSIG key, for DNS updates (RFC 2136) in the tenant's zones.",
			help: "Returns the secret, with all that a DNS client needs to use it. The first write makes the key. " +
				"A later one changes only the fields that it names, and keeps the secret.",
			operations: operations{
				logical.ReadOperation: {
					summary: "Read a key and its secret.", takes: voucherRequest, returns: keyFields.with(voucherFields),
					handle: p.withKey(prefix, p.readKey),
				},
				logical.UpdateOperation: write,
				logical.DeleteOperation: {summary: "Delete a key. The records that it added stay.", handle: p.withKey(prefix, p.deleteKey)},
			},
		}, route{
			pattern:  prefix.pattern + "/keys/" + segment("key") + "/rotate",
			name:     prefix.name + "-key-rotation",
			segments: segments,
			synopsis: "A new secret for a key, with no outage.",
			help:     "The key keeps its name and its scope. Both secrets work during the overlap, so that clients can change one by one.",
			operations: operations{logical.UpdateOperation: {
				summary: "Rotate a key.",
				takes:   rotationFields,
				returns: keyFields,
				handle:  p.withKey(prefix, p.rotateKey),
			}},
		})
	}
	return routes
}

// withKey is forAdministrators for a path that names a key.
func (p keyPaths) withKey(prefix tenantPrefix, handle sessionHandler) handler {
	return p.sessions.forAdministrators(prefix, checkingKeyName(unlessSuspended(handle)))
}

func checkingKeyName(handle sessionHandler) sessionHandler {
	return func(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
		if err := site.CheckName("key", get[string](c, "key")); err != nil {
			return nil, err
		}
		return handle(ctx, c, session)
	}
}

var keyColumns = columns{"key_name", "algorithm", "pool", "names", "types", "transfer", "expire_records_after"}

func listKeys(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	names, err := session.KeyNames(ctx)
	if err != nil {
		return nil, err
	}
	return keyColumns.page(c, names, func(name string) (map[string]any, error) {
		key, err := session.Key(ctx, name)
		return keyRow(key), err
	})
}

func keyRow(key site.Key) map[string]any {
	return map[string]any{
		"key_name": key.KeyName, "algorithm": string(key.Algorithm), "pool": key.Pool, "names": texts(key.Names), "types": texts(key.Types),
		"transfer": key.Transfer, "expire_records_after": seconds(key.ExpireRecordsAfter),
	}
}

func (p keyPaths) readKey(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	key, err := session.Key(ctx, get[string](c, "key"))
	if err != nil {
		return nil, err
	}
	return p.handout.response(ctx, c, session, key)
}

func (p keyPaths) writeKey(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	restore, err := p.servers.LastRestore(ctx)
	if err != nil {
		return nil, err
	}
	key, err := session.WriteKey(ctx, get[string](c, "key"), func(key *site.Key, now time.Time) error {
		setKeyScope(c, session.Tenant, key)
		set(c, "algorithm", &key.Algorithm, site.ParseAlgorithm)
		set(c, "key_name", &key.KeyName, site.ParseKeyName)
		setDuration(c, "expire_records_after", &key.ExpireRecordsAfter)
		if transfer, sent := lookup[bool](c, "transfer"); sent {
			key.Transfer, key.TransferGiven = transfer, true
		}
		setSecret(c, &key.TSIG, now, restore.NoticedAt)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	return keyResponse(ctx, p.handout.pools, session.Tenant, key)
}

func setSecret(c *call, key *site.TSIG, now, restored time.Time) {
	if text, sent := lookup[string](c, "secret"); sent {
		secret, err := site.ParseSecret(text)
		if err != nil {
			c.fail("secret", err)
		}
		key.Import(secret, now, restored)
	}
}

func setKeyScope(c *call, tenant site.Tenant, key *site.Key) {
	setScope(c, tenant, &key.Names, &key.Types)
	set(c, "pool", &key.Pool, verbatim)
}

func (p keyPaths) deleteKey(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	return nil, p.keys.Delete(ctx, session.Tenant.Name, get[string](c, "key"))
}

func (p keyPaths) rotateKey(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	key, err := session.ChangeKey(ctx, get[string](c, "key"), func(key *site.Key, now time.Time) error {
		return rotate(c, &key.TSIG, now)
	})
	if err != nil {
		return nil, err
	}
	return keyResponse(ctx, p.handout.pools, session.Tenant, key)
}

func rotate(c *call, key *site.TSIG, now time.Time) error {
	overlap := defaultOverlap
	setDuration(c, "overlap", &overlap)
	if c.err != nil {
		return c.err
	}
	return key.Rotate(now, overlap, get[bool](c, "force"))
}

// tsigResponse adds a key's name and secret to data.
func tsigResponse(key site.TSIG, data map[string]any) *logical.Response {
	data["key_name"], data["algorithm"], data["secret"] = key.KeyName, string(key.Algorithm), key.EncodedSecret()
	data["key_file"], data["previous_expires_at"] = key.File(), ""
	response := &logical.Response{Data: data}
	if key.Overlaps(time.Now()) {
		response.Data["previous_expires_at"] = key.PreviousExpiresAt.Format(time.RFC3339Nano)
	}
	if len(key.Secret) < shortSecret {
		response.AddWarning("the secret is short enough to be guessed: rotate the key once its clients can take a new one")
	}
	return response
}

func keyResponse(ctx context.Context, pools tenancy.Pools, tenant site.Tenant, key site.Key) (*logical.Response, error) {
	response := tsigResponse(key.TSIG, map[string]any{
		"api_key":              key.KeyName + ":" + key.EncodedSecret(),
		"names":                texts(key.Names),
		"types":                texts(key.Types),
		"transfer":             key.Transfer,
		"expire_records_after": seconds(key.ExpireRecordsAfter),
		"pool":                 key.Pool,
		"zones":                []string{},
		"server":               "",
		"addresses":            []string{},
		"expires_at":           "",
	})
	if key.Leased() {
		response.Data["expires_at"] = key.ExpiresAt.Format(time.RFC3339Nano)
	}
	if !slices.Contains(tenant.Pools, key.Pool) {
		response.AddWarning(fmt.Sprintf("the key works nowhere, because the tenant has left pool %s: "+
			"write another pool to the key, or delete it", key.Pool))
		return response, nil
	}
	pool, err := pools.Get(ctx, key.Pool) // The session keeps the tenant in the pool, so it exists.
	if err != nil {
		return nil, err
	}
	response.Data["zones"], response.Data["server"] = texts(tenant.ZonesIn(key.Pool)), pool.UpdateServer.HostPort()
	response.Data["addresses"] = hostPorts(pool)
	return response, nil
}

func hostPorts(pool *site.Pool) []string {
	addresses := make([]string, len(pool.Addresses))
	for i, address := range pool.Addresses {
		addresses[i] = address.HostPort()
	}
	return addresses
}
