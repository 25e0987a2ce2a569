package tenancy

import (
	"context"
	"strings"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// KeyOwner is the key or the peer that has a TSIG name. At most one of its fields is set.
type KeyOwner struct {
	Key  *site.Key
	Peer *site.Peer
}

// KeyOwner finds what has a TSIG name, which is in lower case and has its final dot.
func (r *Registry) KeyOwner(ctx context.Context, keyName string) (KeyOwner, error) {
	return view(ctx, r, func(s *state) (KeyOwner, error) {
		key, found := s.namesake(site.Key{TSIG: site.TSIG{KeyName: keyName}})
		if found {
			return KeyOwner{Key: &key}, nil
		}
		// The second label of a peer's key is its tenant or its pool.
		_, rest, _ := strings.Cut(keyName, ".")
		tenant, _, _ := strings.Cut(rest, ".")
		for _, peer := range s.peersOf(s.tenants[tenant].Tenant) {
			if peer.KeyName == keyName {
				return KeyOwner{Peer: &peer}, nil
			}
		}
		return KeyOwner{Peer: s.poolPeers[PeersPrefix+strings.TrimSuffix(keyName, ".")].Peer}, nil
	})
}
