package backend

import (
	"context"
	"time"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/secondary"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/servers"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

var (
	peerSegment = fields{"peer": field(framework.TypeString, "The peer's name: one DNS label in lower case.")}
	peerAddress = fields{
		"address": field(framework.TypeString, "The secondary, as ip or ip:port. Required. "+
			"NOTIFY goes there, and its requests must come from that IP address."),
	}
	peerPool   = fields{"pool": field(framework.TypeString, "The pool whose zones the peer gets. The default is the tenant's first.")}
	peerImport = fields{"secret": importFields["secret"]}

	peerFields = peerAddress.with(peerPool).with(peerImport).with(fields{
		"name":                peerSegment["peer"],
		"key_name":            field(framework.TypeString, "The name of the peer's key in TSIG."),
		"algorithm":           field(framework.TypeString, "The key's algorithm."),
		"key_file":            field(framework.TypeString, "The key in BIND's format, for dig -k."),
		"previous_expires_at": keyFields["previous_expires_at"],
		"zones": field(framework.TypeStringSlice,
			"The zones that the configuration names: a tenant's zones, or a pool's catalog."),
		"bind_config": field(framework.TypeString,
			"Statements to include in named.conf. Empty, with a warning, if none would work."),
		"bind_options": field(framework.TypeString, "For a pool's peer, the lines that BIND needs within options."),
		"knot_config":  field(framework.TypeString, "Sections to include in knot.conf. Empty, with a warning, if none would work."),
	})
)

// peerOwner is a pool, or a tenant under one prefix.
type peerOwner struct {
	pattern, name       string
	segments            fields
	takes, operatorOnly fields
	// transfers says what a peer may transfer.
	transfers string

	list, read, delete handler
	// change edits the peer. create says whether it may be a new one.
	change func(ctx context.Context, c *call, create bool, edit tenancy.PeerEdit) (*logical.Response, error)
}

// peerPaths serves peers/, of a pool and of a tenant.
type peerPaths struct {
	sessions  sessions
	poolPeers tenancy.PoolPeers
	servers   *servers.Tracker
}

func (p peerPaths) routes() []route {
	routes := p.routesOf(p.poolAsOwner())
	for _, prefix := range tenantPrefixes {
		routes = append(routes, p.routesOf(p.tenantAsOwner(prefix))...)
	}
	return routes
}

func (p peerPaths) routesOf(o peerOwner) []route {
	segments := o.segments.with(peerSegment)
	return []route{{
		pattern:    o.pattern + "/peers/?",
		name:       o.name + "-peers",
		segments:   o.segments,
		synopsis:   "The secondaries that may transfer " + o.transfers + ".",
		help:       "Lists the names of the peers, in pages.",
		operations: peerColumns.listing("List the peers.", o.list),
	}, {
		pattern:  o.pattern + "/peers/" + segment("peer"),
		name:     o.name + "-peer",
		segments: segments,
		synopsis: "A secondary that may transfer " + o.transfers + ".",
		help: "Returns the peer's key, and configuration for BIND and for Knot. The first write makes the key, and a later one keeps it. " +
			"The key works only from the peer's address, and never for updates.",
		operations: operations{
			logical.ReadOperation: {summary: "Read a peer, its key and its configuration.", returns: peerFields, handle: o.read},
			logical.UpdateOperation: {
				summary: "Make or change a peer.", takes: o.takes, operatorOnly: o.operatorOnly, returns: peerFields,
				handle: p.writePeer(o),
			},
			logical.DeleteOperation: {summary: "Delete a peer. The secondary keeps its copies until they expire.", handle: o.delete},
		},
	}, {
		pattern:  o.pattern + "/peers/" + segment("peer") + "/rotate",
		name:     o.name + "-peer-rotation",
		segments: segments,
		synopsis: "A new secret for a peer, with no outage.",
		help: "The key keeps its name. Both secrets work during the overlap: " +
			"give the secondary its new configuration before that ends.",
		operations: operations{
			logical.UpdateOperation: {
				summary: "Rotate a peer's key.", takes: rotationFields, returns: peerFields, handle: o.rotate,
			},
		},
	}}
}

func (p peerPaths) poolAsOwner() peerOwner {
	return peerOwner{
		pattern: "pools/" + segment("pool"), name: "pool", segments: poolSegment,
		takes: peerAddress.with(peerImport), transfers: "every zone of a pool",
		list: func(ctx context.Context, c *call) (*logical.Response, error) {
			pool := get[string](c, "pool")
			names, err := p.poolPeers.Names(ctx, pool)
			if err != nil {
				return nil, err
			}
			return peerColumns.page(c, names, func(name string) (map[string]any, error) {
				return peerRow(p.poolPeers.Get(ctx, pool, name))
			})
		},
		read: func(ctx context.Context, c *call) (*logical.Response, error) {
			return peerResponse(p.poolPeers.Get(ctx, get[string](c, "pool"), get[string](c, "peer")))
		},
		delete: func(ctx context.Context, c *call) (*logical.Response, error) {
			return nil, p.poolPeers.Delete(ctx, get[string](c, "pool"), get[string](c, "peer"))
		},
		change: func(ctx context.Context, c *call, create bool, edit tenancy.PeerEdit) (*logical.Response, error) {
			return peerResponse(p.poolPeers.Write(ctx, get[string](c, "pool"), get[string](c, "peer"), create, edit))
		},
	}
}

func (p peerPaths) tenantAsOwner(prefix tenantPrefix) peerOwner {
	owner := peerOwner{
		pattern: prefix.pattern, name: prefix.name, segments: prefix.segments,
		takes: peerAddress.with(peerPool), operatorOnly: peerImport, transfers: "a tenant's zones",
		list: p.sessions.forAdministrators(prefix, listTenantsPeers),
		read: p.sessions.forAdministrators(prefix, unlessSuspended(
			func(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
				return peerResponse(session.Peer(ctx, get[string](c, "peer")))
			})),
		delete: p.sessions.forAdministrators(prefix,
			func(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
				return nil, session.DeletePeer(ctx, get[string](c, "peer"))
			}),
		change: func(ctx context.Context, c *call, create bool, edit tenancy.PeerEdit) (*logical.Response, error) {
			handle := p.sessions.forAdministrators(prefix, unlessSuspended(
				func(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
					return peerResponse(session.WritePeer(ctx, get[string](c, "peer"), create, func(peer *site.Peer, now time.Time) error {
						set(c, "pool", &peer.Pool, verbatim)
						err := edit(peer, now)
						if _, named := lookup[string](c, "address"); named && prefix.operator {
							peer.Granted = !session.Tenant.HasAddress(peer.Addr())
						}
						return err
					}))
				}))
			return handle(ctx, c)
		},
	}
	if prefix.operator {
		owner.takes, owner.operatorOnly = owner.takes.with(peerImport), nil
	}
	return owner
}

func (p peerPaths) writePeer(o peerOwner) handler {
	return func(ctx context.Context, c *call) (*logical.Response, error) {
		restore, err := p.servers.LastRestore(ctx)
		if err != nil {
			return nil, err
		}
		return o.change(ctx, c, true, func(peer *site.Peer, now time.Time) error {
			set(c, "address", &peer.Address, network.ParseAddress)
			setSecret(c, &peer.TSIG, now, restore.NoticedAt)
			return c.err
		})
	}
}

func (o peerOwner) rotate(ctx context.Context, c *call) (*logical.Response, error) {
	return o.change(ctx, c, false, func(peer *site.Peer, now time.Time) error { return rotate(c, &peer.TSIG, now) })
}

var peerColumns = columns{"address", "pool", "key_name"}

func listTenantsPeers(ctx context.Context, c *call, session *tenancy.Session) (*logical.Response, error) {
	names, err := session.PeerNames(ctx)
	if err != nil {
		return nil, err
	}
	return peerColumns.page(c, names, func(name string) (map[string]any, error) { return peerRow(session.Peer(ctx, name)) })
}

func peerRow(setup secondary.Setup, err error) (map[string]any, error) {
	if err != nil {
		return nil, err
	}
	return map[string]any{"address": setup.Peer.Address.String(), "pool": setup.Peer.Pool, "key_name": setup.Peer.KeyName}, nil
}

func peerResponse(setup secondary.Setup, err error) (*logical.Response, error) {
	if err != nil {
		return nil, err
	}
	config, unusable := setup.Config()
	response := tsigResponse(setup.Peer.TSIG, map[string]any{
		"name":         setup.Peer.Name,
		"address":      setup.Peer.Address.String(),
		"pool":         setup.Peer.Pool,
		"zones":        texts(setup.Zones),
		"bind_config":  config.BIND,
		"bind_options": config.BINDOptions,
		"knot_config":  config.Knot,
	})
	if unusable != nil {
		response.AddWarning("there is no configuration, because " + unusable.Error())
	}
	return response, nil
}
