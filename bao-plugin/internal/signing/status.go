package signing

import (
	"fmt"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
	"github.com/tenantzone/tenantzone/internal/dnskey"
)

const upgradeOldServer = "upgrade the DNS server that polls this pool with a release that cannot sign, or stop it, and wait five minutes"

// Anchors returns the keys that parents and resolvers are to name. If they are to name none, the refusal says why.
func (p Pool) Anchors() ([]dnskey.Public, error) {
	switch {
	case !p.Enabled:
		return nil, refusal.New(api.CodeNotSigned, "DNSSEC is off in pool %[1]s, so no parent may have a DS for its zones: "+
			"the operator turns it on with dnssec=true on pools/%[1]s", p.Name)
	case !p.hasReadyKey():
		return nil, p.notReady("a DS would make the zones fail validation")
	}
	var anchors []dnskey.Public
	for _, key := range p.Keyring.Unretired() {
		// A restore can bring back earlier keys that the servers are done with.
		isGone := p.isProven(p.newest()) && !p.mayBeInUse(key)
		if !isGone {
			anchors = append(anchors, key.Public)
		}
	}
	return anchors, nil
}

// Unconfirmed reports whether the DNS servers have yet to bear out what Anchors says, be that some keys or none. A DS that a
// parent has may then be the only one that works.
func (p Pool) Unconfirmed() bool {
	if p.Enabled {
		return !p.isProven(p.newest())
	}
	// A rebuilt OpenBao takes a signed pool for one that never was.
	neverSigned := len(p.Keyring.Keys) == 0 && p.Keyring.RetiredAt.IsZero()
	return neverSigned && (len(p.Reports.serving()) == 0 || len(p.unknownTags()) > 0)
}

func (p Pool) hasReadyKey() bool { return slices.ContainsFunc(p.Keyring.Unretired(), p.isReady) }

func (p Pool) notReady(consequence string) error {
	return refusal.New(api.CodeNotReady, "key %d of pool %s is not ready, so %s: %s",
		p.newest().Public.Tag(), p.Name, consequence, p.untilReady())
}

// Status returns what the operator reads. It holds no secret.
func (p Pool) Status() api.DNSSEC {
	status := api.DNSSEC{
		State: p.state(), Next: p.next(), Ready: p.Enabled && p.hasReadyKey(),
		CanRetire: p.state() == api.DNSSECLeaving || p.Enabled && p.awaitsRetirement() && p.mayStandAlone(p.newest()),
		Keys:      []api.SigningKey{}, UnknownKeyTags: orEmpty(p.unknownTags()), Servers: []api.SigningServer{},
	}
	for _, key := range p.Keyring.Keys {
		status.Keys = append(status.Keys, api.SigningKey{
			KeyTag: key.Public.Tag(), Algorithm: dnskey.Algorithm, PublicKey: key.Public, CreatedAt: key.CreatedAt, State: p.keyState(key),
		})
	}
	for _, server := range p.Reports.Servers {
		status.Servers = append(status.Servers, api.SigningServer{
			Name: server.Name, LastPoll: server.LastPoll, HeldBack: server.HeldBack,
			ReadyKeyTags: orEmpty(server.Ready), KeyTagsInUse: orEmpty(server.InUse),
			Zones: server.Progress.Zones, Unsettled: server.Progress.Unsettled,
			WaitsUntil: api.Time{Time: server.Progress.WaitsUntil}, SignaturesEnd: api.Time{Time: server.Progress.EarliestEnd},
		})
	}
	return status
}

func orEmpty(tags []uint16) []uint16 { return append([]uint16{}, tags...) }

func (p Pool) state() api.DNSSECState {
	unretired, unknown := len(p.Keyring.Unretired()), len(p.unknownTags())
	switch {
	case !p.Enabled && (unretired > 0 || unknown > 0 && p.Keyring.RetiredAt.IsZero()):
		return api.DNSSECLeaving
	case !p.Enabled && len(p.Keyring.Keys)+unknown > 0:
		return api.DNSSECDisabling
	case !p.Enabled:
		return api.DNSSECOff
	case unretired > 1 || unknown > 0:
		return api.DNSSECRolling
	case !p.hasReadyKey():
		return api.DNSSECEnabling
	case len(p.Keyring.Keys) > 1:
		return api.DNSSECRolling
	}
	return api.DNSSECOn
}

func (p Pool) keyState(key Key) api.SigningKeyState {
	switch {
	case p.Keyring.isRetired(key):
		return api.SigningKeyRetired
	case !p.Enabled || key.CreatedAt.Before(p.newest().CreatedAt):
		return api.SigningKeyOutgoing
	case p.isReady(key):
		return api.SigningKeyActive
	}
	return api.SigningKeyPending
}

// next says what the operator does or waits for.
func (p Pool) next() string {
	path, state, unknown := "pools/"+p.Name, p.state(), p.unknownTags()
	leave := "remove the DS records from every parent outside the pool and the trust anchors from every resolver, " +
		"wait for the TTL of those records, and then write " + path + "/dnssec/retire"
	switch {
	case state == api.DNSSECOff:
		return "write dnssec=true to " + path + " to sign its zones"
	case state == api.DNSSECLeaving && len(p.Keyring.Unretired()) == 0:
		return fmt.Sprintf("the DNS servers sign with keys %v, which the engine has lost: write dnssec=true to %s to roll over to "+
			"a new key, or else %s", unknown, path, leave)
	case state == api.DNSSECLeaving:
		return leave
	case state == api.DNSSECDisabling && len(unknown) > 0:
		return fmt.Sprintf("wait for the DNS servers to remove the signatures, and if keys %v stay once no zone is unsettled, %s",
			unknown, leave)
	case state == api.DNSSECDisabling:
		return "wait for the DNS servers to remove the signatures" + p.waitOf(p.Reports.Servers)
	case !p.isReady(p.newest()), p.awaitsRetirement() && !p.mayStandAlone(p.newest()):
		return p.untilReady()
	case p.Reports.OldServer:
		return upgradeOldServer
	case p.awaitsRetirement():
		return fmt.Sprintf("give every parent outside the pool and every resolver the DS of key %d, "+
			"wait for the TTL of the parents' DS records, and then write %s/dnssec/retire", p.newest().Public.Tag(), path)
	case len(unknown) > 0:
		return fmt.Sprintf("wait for the DNS servers to drop keys %v, and if they stay once no zone is unsettled, "+
			"they are newer than the engine's: write %s/dnssec/rotate", unknown, path)
	case state == api.DNSSECRolling:
		return "wait for the DNS servers to drop the retired key" + p.waitOf(p.Reports.Servers)
	}
	return "nothing, once resolvers and parents outside the pool have what delegations prints"
}

// untilReady says what the newest key waits for. It is for one that is not ready, or may not stand alone.
func (p Pool) untilReady() string {
	key := p.newest()
	lagging := p.lagging(key)
	switch {
	case p.Reports.OldServer:
		return upgradeOldServer
	case p.isDeadEnd(key):
		return fmt.Sprintf("the DNS servers no longer have key %d, as after a restore of OpenBao: write pools/%s/dnssec/rotate",
			key.Public.Tag(), p.Name)
	case len(lagging) == 0 && p.Reports.holdsBack():
		return fmt.Sprintf("a DNS server holds back, and none has confirmed key %d: mend what tenantctl doctor names", key.Public.Tag())
	case len(lagging) == 0:
		return fmt.Sprintf("no DNS server has confirmed key %d: see that the pool has a zone, and a server that polls", key.Public.Tag())
	}
	return fmt.Sprintf("wait for DNS server %s to sign every zone with key %d, and for caches to follow%s",
		lagging[0].Name, key.Public.Tag(), p.waitOf(lagging))
}

// waitOf returns the end of a sentence that says when to look again.
func (p Pool) waitOf(servers []Server) string {
	var until time.Time
	for _, server := range servers {
		if server.Progress.WaitsUntil.After(until) {
			until = server.Progress.WaitsUntil
		}
	}
	if !until.After(p.Now) {
		return "; look again in a minute"
	}
	left := until.Sub(p.Now).Truncate(time.Second) + time.Second
	return fmt.Sprintf("; look again in %s, at %s", left, until.UTC().Format(time.RFC3339))
}
