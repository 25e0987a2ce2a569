package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// siteKeyPaths serves pools/<pool>/keys/, with the handlers of a tenant's keys.
type siteKeyPaths struct {
	access tenancy.Access
	keys   keyPaths
}

func (p siteKeyPaths) routes() []route {
	pattern := "pools/" + segment("pool") + "/keys/"
	segments := poolSegment.with(fields{"key": field(framework.TypeString, "The key's name: one DNS label in lower case.")})
	settings := keySettings.with(importFields)
	delete(settings, "pool") // The path names it.
	return []route{{
		pattern:    pattern + "?",
		name:       "pool-keys",
		segments:   poolSegment,
		synopsis:   "The TSIG keys of a pool's site zones.",
		help:       "Lists the names of the keys, in pages.",
		operations: keyColumns.listing("List the keys of a pool's site zones.", p.inSession(listKeys)),
	}, {
		pattern:  pattern + segment("key"),
		name:     "pool-key",
		segments: segments,
		synopsis: "A TSIG key, for the site's own records in a pool's site zones.",
		help: "It works as a tenant's key does, and its names are relative to the first site zone. It cannot write in a tenant's zone, " +
			"nor under the domain at a label that is not among reserved_names.",
		operations: operations{
			logical.ReadOperation: {summary: "Read a key and its secret.", returns: keyFields, handle: p.withKey(p.keys.readKey)},
			logical.UpdateOperation: {
				summary: "Make or change a key.", takes: settings, returns: keyFields, handle: p.withKey(p.keys.writeKey),
			},
			logical.DeleteOperation: {summary: "Delete a key. The records that it added stay.", handle: p.withKey(p.keys.deleteKey)},
		},
	}, {
		pattern:  pattern + segment("key") + "/rotate",
		name:     "pool-key-rotation",
		segments: segments,
		synopsis: "A new secret for a key of the site zones, with no outage.",
		help:     "The key keeps its name and its scope. Both secrets work during the overlap.",
		operations: operations{logical.UpdateOperation: {
			summary: "Rotate a key.", takes: rotationFields, returns: keyFields, handle: p.withKey(p.keys.rotateKey),
		}},
	}}
}

func (p siteKeyPaths) inSession(handle sessionHandler) handler {
	return func(ctx context.Context, c *call) (*logical.Response, error) {
		session, err := p.access.AsSiteOwner(ctx, get[string](c, "pool"))
		if err != nil {
			return nil, err
		}
		defer session.Release()
		return handle(ctx, c, session)
	}
}

func (p siteKeyPaths) withKey(handle sessionHandler) handler {
	return p.inSession(checkingKeyName(handle))
}
