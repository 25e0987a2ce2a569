package backend

import (
	"context"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// serverPaths serves a pool's servers.
type serverPaths struct {
	pools   tenancy.Pools
	keys    tenancy.Keys
	servers *servers.Tracker
}

func (p serverPaths) routes() []route {
	return []route{{
		pattern:  "pools/" + segment("pool") + "/servers/?",
		name:     "pool-servers",
		segments: poolSegment,
		synopsis: "The DNS servers that poll a pool's feed.",
		help:     "Returns what each server last reported of itself. One that has been silent for 30 days is left out.",
		operations: operations{
			logical.ListOperation: {
				summary: "List a pool's servers.",
				returns: fields{
					"keys":     field(framework.TypeStringSlice, "The names, in order."),
					"key_info": field(framework.TypeMap, "Each server's version, last poll, state, and reason for holding back."),
				},
				handle: p.listServers,
			},
			logical.ReadOperation: {
				summary: "Read the last reports of a pool's servers.",
				returns: fields{
					"servers": field(framework.TypeSlice, "Each server's last report, in order of name."),
					"mark":    field(framework.TypeMap, "The store that has the pool's records, or null."),
				},
				handle: p.readServers,
			},
		},
	}}
}

func (p serverPaths) poolServers(ctx context.Context, c *call) (servers.Pool, error) {
	name := get[string](c, "pool")
	life, err := p.pools.Life(ctx, name)
	if err != nil {
		return servers.Pool{}, err
	}
	return p.servers.Pool(ctx, name, life)
}

func (p serverPaths) listServers(ctx context.Context, c *call) (*logical.Response, error) {
	pool, err := p.poolServers(ctx, c)
	if err != nil {
		return nil, err
	}
	var names []string
	summaries := map[string]any{}
	for _, server := range pool.Servers {
		names = append(names, server.Name)
		summaries[server.Name] = serverSummary(server)
	}
	return logical.ListResponseWithInfo(names, summaries), nil
}

func (p serverPaths) readServers(ctx context.Context, c *call) (*logical.Response, error) {
	pool, err := p.poolServers(ctx, c)
	if err != nil {
		return nil, err
	}
	reports := make([]map[string]any, len(pool.Servers))
	for i, server := range pool.Servers {
		reports[i], err = p.serverReport(ctx, server)
		if err != nil {
			return nil, err
		}
	}
	data := map[string]any{"servers": reports, "mark": nil}
	if pool.Mark.Store != "" {
		data["mark"] = pool.Mark
	}
	return &logical.Response{Data: data}, nil
}

// serverSummary is as much of a report as fits in a row of bao list -detailed.
func serverSummary(server servers.Server) map[string]any {
	state := "serving"
	if server.HeldBack != "" {
		state = "held_back"
	}
	return map[string]any{
		"version":   server.Release,
		"last_poll": server.LastPoll.Format(time.RFC3339Nano),
		"state":     state,
		"reason":    server.HeldBack,
	}
}

func (p serverPaths) serverReport(ctx context.Context, server servers.Server) (map[string]any, error) {
	paths := map[string]string{}
	for _, keyName := range server.RevivedKeys.Names {
		owner, err := p.keys.Owner(ctx, keyName)
		if err != nil {
			return nil, err
		}
		if path := pathOfKey(owner); path != "" {
			paths[keyName] = path
		}
	}
	report := serverSummary(server)
	report["name"] = server.Name
	report["health"] = server.Health
	report["store"] = server.Store
	report["position"] = server.Position
	report["revived_keys"] = orEmpty(server.RevivedKeys.Names)
	report["revived_key_count"] = server.RevivedKeys.Count
	report["revived_key_paths"] = paths
	report["contested_zones"] = orEmpty(server.ContestedZones.Names)
	report["contested_zone_count"] = server.ContestedZones.Count
	report["orphan_zones"] = orEmpty(server.OrphanZones.Names)
	report["orphan_zone_count"] = server.OrphanZones.Count
	return report, nil
}

// pathOfKey returns the operator's path to a key or a peer. A key under a lease has none but the one that made it.
func pathOfKey(owner tenancy.KeyOwner) string {
	key, peer := owner.Key, owner.Peer
	switch {
	case key != nil && key.Tenant == site.SiteOwnerName(key.Pool):
		return "pools/" + key.Pool + "/keys/" + key.Name
	case key != nil && key.Leased():
		return "tenants/" + key.Tenant + "/creds"
	case key != nil:
		return "tenants/" + key.Tenant + "/keys/" + key.Name
	case peer != nil && peer.Tenant != "":
		return "tenants/" + peer.Tenant + "/peers/" + peer.Name
	case peer != nil:
		return "pools/" + peer.Pool + "/peers/" + peer.Name
	}
	return ""
}
