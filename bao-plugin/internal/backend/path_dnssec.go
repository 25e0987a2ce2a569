package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/signing"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// dnssecPaths serves a pool's dnssec.
type dnssecPaths struct {
	dnssec tenancy.DNSSEC
}

func (p dnssecPaths) routes() []route {
	status := fields{
		"state":            field(framework.TypeString, "off, enabling, on, rolling, leaving or disabling."),
		"next":             field(framework.TypeString, "What the operator does or waits for."),
		"ready":            field(framework.TypeBool, "Whether parents and resolvers are to name the keys that are not retired."),
		"can_retire":       field(framework.TypeBool, "Whether there is a key to retire, and retire would do it now."),
		"keys":             field(framework.TypeSlice, "Each key's tag, algorithm, public half, time and state, oldest first."),
		"unknown_key_tags": field(framework.TypeSlice, "The keys that only the DNS servers have, after OpenBao was rebuilt or restored."),
		"servers":          field(framework.TypeSlice, "How far each DNS server has come."),
	}
	path := "pools/" + segment("pool") + "/dnssec"
	return []route{{
		pattern:  path,
		name:     "pool-dnssec",
		segments: poolSegment,
		synopsis: "The keys that sign a pool's zones.",
		help:     "Returns their public halves, and what comes next. The pool's field dnssec turns signing on and off.",
		operations: operations{logical.ReadOperation: {
			summary: "Read a pool's DNSSEC keys and their state.", returns: status, handle: withDNSSECStatus(p.dnssec.Get),
		}},
	}, {
		pattern:  path + "/rotate",
		name:     "pool-dnssec-rotate",
		segments: poolSegment,
		synopsis: "The start of a key rollover.",
		help:     "Makes a new key, to which the DNS servers go over by the zones' TTLs. The earlier key stays until retire is written.",
		operations: operations{logical.UpdateOperation: {
			summary: "Start a rollover.", returns: status, handle: withDNSSECStatus(p.dnssec.Rotate),
		}},
	}, {
		pattern:  path + "/retire",
		name:     "pool-dnssec-retire",
		segments: poolSegment,
		synopsis: "The word that no parent or trust anchor needs the earlier keys.",
		help:     "In a rollover it retires all keys but the newest, once that is ready. After dnssec=false it retires all.",
		operations: operations{logical.UpdateOperation: {
			summary: "Retire the earlier keys.", returns: status, handle: withDNSSECStatus(p.dnssec.Retire),
		}},
	}}
}

func withDNSSECStatus(act func(ctx context.Context, pool string) (signing.Pool, error)) handler {
	return func(ctx context.Context, c *call) (*logical.Response, error) {
		pool, err := act(ctx, get[string](c, "pool"))
		if err != nil {
			return nil, err
		}
		status := pool.Status()
		return &logical.Response{Data: map[string]any{
			"state":            string(status.State),
			"next":             status.Next,
			"ready":            status.Ready,
			"can_retire":       status.CanRetire,
			"keys":             status.Keys,
			"unknown_key_tags": status.UnknownKeyTags,
			"servers":          status.Servers,
		}}, nil
	}
}
