package lxd

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer"
	"github.com/tenantzone/tenantzone/tenantctl/internal/syncer/nat"
)

// readTimeout bounds a read that goes on past many requests that time out.
const readTimeout = 5 * time.Minute

// Source is the instances, gateways and uplinks of one project.
type Source struct {
	Client  *Client
	Project string
	// Networks are the ones to read. Empty means all that the daemon manages.
	Networks []string
	NAT      *nat.Filter
}

// Info names the daemon and the project.
func (s *Source) Info() syncer.Info {
	return syncer.Info{Kind: "lxd", Place: s.Client.place + " " + s.Project, MayBeEmpty: true}
}

// Read returns every host. A name can come several times. A network that cannot be read costs only its own addresses,
// and makes the error a syncer.PartialError.
func (s *Source) Read(ctx context.Context) ([]syncer.Host, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	// A project that is missing, or hidden from this client, would list as empty.
	if _, err := get[struct{}](ctx, s.Client, "projects/"+url.PathEscape(s.Project), nil); err != nil {
		return nil, err
	}
	instances, err := s.instances(ctx)
	if err != nil {
		return nil, err
	}
	var hosts []syncer.Host
	var nics []nic
	for _, i := range instances {
		nics = append(nics, i.nics()...)
		if i.unreadable() {
			hosts = append(hosts, syncer.Host{Name: i.Name, Unknown: "the daemon cannot read this instance"})
		}
	}
	networks, err := s.networks(ctx, nics)
	if err != nil {
		return nil, err
	}
	var readErr error
	for _, n := range networks {
		attached := slices.DeleteFunc(slices.Clone(nics), func(c nic) bool { return c.network != n.Name })
		more, err := s.hostsOn(ctx, n, attached)
		hosts = append(hosts, more...)
		readErr = errors.Join(readErr, err)
	}
	if readErr != nil {
		// Only a network's leases tell which routers have it as their uplink.
		return hosts, &syncer.PartialError{Err: readErr, Unlisted: "uplink"}
	}
	return hosts, nil
}

func (s *Source) inProject() url.Values { return url.Values{"project": {s.Project}} }

func (s *Source) query(name, value string) url.Values {
	query := s.inProject()
	query.Set(name, value)
	return query
}
