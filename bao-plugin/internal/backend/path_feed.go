package backend

import (
	"context"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/feed"
)

func (b *backend) feedRoutes() []route {
	return []route{{
		pattern:  "dns/feed/" + segment("pool"),
		name:     "feed",
		segments: poolSegment,
		synopsis: "The zones and keys of a pool, for its DNS servers.",
		help:     "Returns what changed since a version, in pages. The answer holds every tenant's TSIG secrets: grant this path to the DNS servers alone.",
		operations: map[logical.Operation]operation{logical.ReadOperation: {
			summary: "Read what changed in a pool.",
			takes:   fields{"version": field(framework.TypeString, "The version from the last page. Without it, a full listing starts.")},
			returns: fields{
				"format":  field(framework.TypeInt, "The version of the page's layout."),
				"version": field(framework.TypeString, "What to send next."),
				"reset":   field(framework.TypeString, "On the first page of a full listing, its reason: start, or unknown for a version of another history."),
				"more":    field(framework.TypeBool, "Whether another page is ready."),
				"time":    field(framework.TypeTime, "When the page was made."),
				"pool":    field(framework.TypeMap, "The pool's SOA and NS data. Absent if there is no such pool."),
				"peers":   field(framework.TypeSlice, "The pool's own peers that changed, or were deleted."),
				"tenants": field(framework.TypeSlice, "The whole state, in this pool, of each tenant that changed."),
			},
			handle: b.readFeed,
		}},
	}}
}

func (b *backend) readFeed(ctx context.Context, c *call) (*logical.Response, error) {
	page, err := b.registry.Feed(ctx, get[string](c, "pool"), get[string](c, "version"))
	if err != nil {
		return nil, err
	}
	data := map[string]any{"format": feed.Format, "version": page.Version, "more": page.More, "time": page.Time.Format(time.RFC3339Nano)}
	if page.Reset != "" {
		data["reset"] = string(page.Reset)
	}
	if page.Pool != nil {
		data["pool"] = page.Pool
	}
	if len(page.Peers) > 0 {
		data["peers"] = page.Peers
	}
	if len(page.Tenants) > 0 {
		data["tenants"] = page.Tenants
	}
	return &logical.Response{Data: data}, nil
}
