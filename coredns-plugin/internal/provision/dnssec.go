package provision

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/tenantzone/tenantzone/api/feed"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/feedcache"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/signer"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// takeSigningKeys takes in what a page says of DNSSEC. A new key is on disk before anything is signed with it, or else a crash
// could leave zones that this server cannot change until OpenBao is back.
func (p *pool) takeSigningKeys(page *feed.Page) error {
	if page.Pool == nil || page.DNSSEC == nil && p.known.DNSSEC == nil {
		return nil
	}
	merged := mergeSigningKeys(p.known.DNSSEC, page.DNSSEC, p.signingProgress().InUse)
	changed := !reflect.DeepEqual(merged, p.known.DNSSEC)
	if held := p.Committer.SigningKeys.Of(p.name); !changed && held != nil && held.DecidedAt.Equal(page.Pool.UpdatedAt) {
		return nil
	}
	keys, err := signer.NewKeys(*merged, page.Pool.UpdatedAt)
	if err != nil {
		return err
	}
	keys.HeardAt = p.Now()
	if changed {
		if err := p.save(feedcache.Pool{State: p.known.State, DNSSEC: merged}); err != nil {
			return err
		}
	}
	p.useSigningKeys(merged, keys)
	return nil
}

// loadSigningKeys is takeSigningKeys for the saved feed.
func (p *pool) loadSigningKeys(saved feedcache.Pool) {
	if saved.DNSSEC == nil {
		return
	}
	var decidedAt time.Time
	if saved.State.Pool != nil {
		decidedAt = saved.State.Pool.UpdatedAt
	}
	keys, err := signer.NewKeys(*saved.DNSSEC, decidedAt)
	if err != nil {
		p.Log.Errorf("pool %s: its signed zones take no change until the feed has been read: %v", p.name, err)
		return
	}
	p.useSigningKeys(saved.DNSSEC, keys)
}

func (p *pool) useSigningKeys(spec *feed.DNSSEC, keys *signer.Keys) {
	keys.Shared = p.Committer.Shared()
	p.Committer.SigningKeys.Set(p.name, keys)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.known.DNSSEC, p.progress = spec, nil
}

// mergeSigningKeys follows the rule for zones: a key ends only when it is retired, and never because the feed leaves it out.
// So a rebuilt or restored OpenBao neither stops the signing, nor brings a retired key back. Either state may be nil.
func mergeSigningKeys(known, heard *feed.DNSSEC, inUse feed.KeyTags) *feed.DNSSEC {
	if heard == nil {
		heard = &feed.DNSSEC{Leaving: known.Leaving}
	}
	merged := &feed.DNSSEC{Keys: slices.Clone(heard.Keys), RetiredAt: heard.RetiredAt, Leaving: heard.Leaving}
	if known == nil {
		return merged
	}
	if known.RetiredAt.After(merged.RetiredAt) {
		merged.RetiredAt = known.RetiredAt
	}
	for _, k := range known.Keys {
		listed := slices.ContainsFunc(heard.Keys, func(other feed.SigningKey) bool { return other.CreatedAt.Equal(k.CreatedAt) })
		if !listed && (!merged.Retired(k.CreatedAt) || inUse.Has(k.Public.Tag())) {
			merged.Keys = append(merged.Keys, k)
		}
	}
	slices.SortFunc(merged.Keys, func(a, b feed.SigningKey) int { return cmp.Compare(a.CreatedAt.UnixNano(), b.CreatedAt.UnixNano()) })
	return merged
}

// signingProgress looks at the zones again only if one has come, gone or taken a step since the last call.
func (p *pool) signingProgress() signer.Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.progress == nil {
		keys := p.Committer.SigningKeys.Of(p.name) // Under the lock, or a survey by the old keys could outlast useSigningKeys.
		p.progress = new(signer.Survey(p.allRecords, keys))
	}
	return *p.progress
}

func (p *pool) allRecords(yield func(*zone.Zone) bool) {
	for z := range p.zones.Index().Zones() {
		if !yield(z.Records()) {
			return
		}
	}
}
