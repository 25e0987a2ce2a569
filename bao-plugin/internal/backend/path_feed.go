package backend

import (
	"context"
	"strconv"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/vouchers"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// reportFields are all text, because the SDK would fail the whole poll for a number or a time that it cannot read.
var reportFields = fields{
	"server":               field(framework.TypeString, "The DNS server's name. Without it, nothing of the read is kept."),
	"release":              field(framework.TypeString, "The server's version."),
	"domains":              field(framework.TypeString, "The domains of the zones that the server holds, with commas between."),
	"store":                field(framework.TypeString, "The identity of the server's store."),
	"position":             field(framework.TypeString, "The store's last commit."),
	"follows":              field(framework.TypeString, "The position of the last mark, if the server's store covers it."),
	"held_back":            field(framework.TypeString, "Why the server holds back: new_store or behind."),
	"stamp":                field(framework.TypeString, "The stamp from the last page."),
	"health":               field(framework.TypeString, "JSON with the lag of peers, and the tenants near max_records or max_bytes."),
	"sizes":                field(framework.TypeString, "Tenants whose size has changed, as tenant.records.bytes with ~ between."),
	"revived_keys":         field(framework.TypeString, "Up to 10 keys that a restore brought back, with commas between."),
	"revived_key_count":    field(framework.TypeString, "How many such keys there are."),
	"contested_zones":      field(framework.TypeString, "Up to 10 zones that are listed under an earlier holder."),
	"contested_zone_count": field(framework.TypeString, "How many such zones there are."),
	"orphan_zones":         field(framework.TypeString, "Up to 10 zones that the feed neither lists nor deletes."),
	"orphan_zone_count":    field(framework.TypeString, "How many such zones there are."),
	"dnssec_ready":         field(framework.TypeString, "The tags of the DNSSEC keys that validate all the server's zones of the pool."),
	"dnssec_in_use":        field(framework.TypeString, "The tags of the DNSSEC keys that any of those zones publishes."),
}

// feedPaths serves the feed that the DNS servers poll.
type feedPaths struct {
	feed     tenancy.Feed
	servers  *servers.Tracker
	vouchers *vouchers.Issuer
}

func (p feedPaths) routes() []route {
	return []route{{
		pattern:  "dns/feed/" + segment("pool"),
		name:     "feed",
		segments: poolSegment,
		synopsis: "The zones and keys of a pool, for its DNS servers.",
		help: "Returns what changed since a version, in pages. The answer holds every tenant's TSIG secrets, and the DNSSEC keys: " +
			"grant this path to the DNS servers alone.",
		operations: operations{logical.ReadOperation: {
			summary: "Read what changed in a pool.",
			takes: reportFields.with(fields{
				"version": field(framework.TypeString, "The version from the last page. Without it, a full listing starts."),
				"format": field(framework.TypeString, "The newest layout that the reader knows. "+
					"With 2 or more, only the keys that changed are sent. Without it, tenants come whole."),
			}),
			// A newer server may report more than this release knows, and must still get its page.
			takesAny: true,
			returns: fields{
				"format":  field(framework.TypeInt, "The version of the page's layout."),
				"version": field(framework.TypeString, "What to send next."),
				"reset": field(framework.TypeString, "On the first page of a full listing, its reason: "+
					"start, or unknown for a version of another history."),
				"more":    field(framework.TypeBool, "Whether another page is ready."),
				"time":    field(framework.TypeTime, "When the page was made."),
				"domain":  field(framework.TypeString, "The site's domain. Absent before config is written."),
				"mark":    field(framework.TypeMap, "The store that has the pool's records, once a server has reported."),
				"stamp":   field(framework.TypeTime, "What to send next as stamp. Absent until a server has polled."),
				"pool":    field(framework.TypeMap, "The pool's SOA and NS data. Absent if there is no such pool."),
				"peers":   field(framework.TypeSlice, "The pool's own peers that changed, or were deleted."),
				"tenants": field(framework.TypeSlice, "The state, in this pool, of each tenant that changed. In format 1 it has the keys."),
				"keys":    field(framework.TypeSlice, "In format 2, the keys that changed or were deleted, by tenant."),
				"dnssec":  field(framework.TypeMap, "In format 2, the signing keys of a pool that is or was signed, with their secrets."),
				"backlog": field(framework.TypeBool, "Set if more is only for tenants whose changes did not fit their share of the page."),

				"sizes_memory": field(framework.TypeString, "Names the engine's memory of sizes. When it changes, send them all again."),
			},
			handle: p.readFeed,
		}},
	}}
}

func (p feedPaths) readFeed(ctx context.Context, c *call) (*logical.Response, error) {
	format, _ := strconv.Atoi(get[string](c, "format")) // Without a number the reader gets the layout that all can read.
	page, err := p.feed.Page(ctx, get[string](c, "pool"), get[string](c, "version"), format)
	if err != nil {
		return nil, err
	}
	report := servers.ParseReport(func(name string) string { return get[string](c, name) })
	if err := p.servers.Poll(ctx, &page, report); err != nil {
		return nil, err
	}
	data := map[string]any{"format": page.Format, "version": page.Version, "more": page.More, "time": page.Time.Format(time.RFC3339Nano)}
	if page.Reset != "" {
		data["reset"] = string(page.Reset)
	}
	if page.Domain != dnsname.Root {
		data["domain"] = page.Domain.String()
	}
	if page.Mark.Store != "" {
		data["mark"] = page.Mark
	}
	if !page.Stamp.IsZero() {
		data["stamp"] = timeText(page.Stamp)
	}
	if page.SizesMemory != "" {
		data["sizes_memory"] = page.SizesMemory
	}
	if page.Pool != nil {
		// A server must get its page, with any revoked keys, even if this cannot be read. Whoever reads a key is warned then.
		page.Pool.VoucherKey, _ = p.vouchers.PublicKey(ctx)
		data["pool"] = page.Pool
	}
	if len(page.Peers) > 0 {
		data["peers"] = page.Peers
	}
	if len(page.Tenants) > 0 {
		data["tenants"] = page.Tenants
	}
	if len(page.Keys) > 0 {
		data["keys"] = page.Keys
	}
	if page.DNSSEC != nil {
		data["dnssec"] = page.DNSSEC
	}
	if page.Backlog {
		data["backlog"] = true
	}
	return &logical.Response{Data: data}, nil
}
