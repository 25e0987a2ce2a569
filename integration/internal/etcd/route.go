package etcd

import "github.com/tenantzone/tenantzone/integration/internal/relay"

// Route is one client's own way to every member.
type Route struct {
	// URLs has one for each member, in order.
	URLs []string

	relays []*relay.Relay
}

// NewRoute starts a relay to each member.
func (c *Cluster) NewRoute() (*Route, error) {
	route := &Route{}
	for _, m := range c.Members {
		r, err := relay.Start(m.clientPort.V4(), nil)
		if err != nil {
			route.Close()
			return nil, err
		}
		route.relays, route.URLs = append(route.relays, r), append(route.URLs, c.scheme()+r.Addr().String())
	}
	return route, nil
}

// Set replaces the fault on the way to every member.
func (r *Route) Set(fault relay.Fault) {
	for _, one := range r.relays {
		one.Set(fault)
	}
}

// Strand silences the present connections for good, and lets new ones work.
func (r *Route) Strand() {
	for _, one := range r.relays {
		one.Strand()
	}
}

// Close ends the relays.
func (r *Route) Close() {
	for _, one := range r.relays {
		one.Close()
	}
}
