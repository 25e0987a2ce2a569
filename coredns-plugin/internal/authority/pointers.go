package authority

import (
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/autoptr"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/journal"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/store"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// holder returns the tenant's closest zone that holds name, or nil. It needs Authority.write or Authority.mu.
func (t *tenant) holder(name dnsname.Name) *held {
	for ; name != dnsname.Root; name = name.Parent() {
		if h := t.zones[name]; h != nil {
			return h
		}
	}
	return nil
}

// withPointers returns the steps that make a change and keep the PTRs in step, the change itself first.
// It needs Authority.write.
func withPointers(b *batch, s step) []step {
	t, steps := s.zone.owner, []step{s}
	if !t.autoPTR {
		return steps
	}
	if autoptr.IsReverse(s.After.Apex()) {
		steps[0].Result = autoptr.Keep(s.Result, func(name dnsname.Name) zone.Node {
			if h := t.holder(name); h != nil && !autoptr.IsReverse(name) {
				return b.current(h).Node(name)
			}
			return ""
		})
		return steps
	}
	return append(steps, t.editReverse(b, func(zones autoptr.Zones) { autoptr.Follow(s.Result, zones) })...)
}

// editReverse lets change edit the tenant's reverse zones, and returns the steps. It needs Authority.write.
func (t *tenant) editReverse(b *batch, change func(autoptr.Zones)) (steps []step) {
	edits := map[*held]*zone.Edit{}
	change(func(name dnsname.Name) *zone.Edit {
		h := t.holder(name)
		if h != nil && edits[h] == nil {
			edits[h] = b.current(h).Edit()
		}
		return edits[h]
	})
	for h, edit := range edits {
		steps = append(steps, step{h, edit.Finish()})
	}
	return steps
}

// commitPointers fills or strips the reverse zones that are out of step with their tenant's auto_ptr: those of a tenant
// who turned it on or off, and new ones. A zone's info says which it is, and is stored in the same commit. It needs both locks.
func (a *Authority) commitPointers(pl *plan) error {
	var b batch
	infos := map[*held]*store.Info{}
	origin := journal.Origin{Time: a.Now(), Cause: journal.AutoPTR}
	for id, record := range pl.Tenants {
		t := pl.pool.tenants[id]
		if t == nil || record == nil {
			continue
		}
		edits := map[*held]*zone.Edit{}
		for name, h := range t.zones {
			if autoptr.IsReverse(name) && h.info.AutoPTR != record.AutoPTR {
				info := h.info
				info.AutoPTR = record.AutoPTR
				edits[h], infos[h] = autoptr.Strip(h.data.Load()), &info
			}
		}
		for name, h := range t.zones {
			if len(edits) > 0 && record.AutoPTR && !autoptr.IsReverse(name) {
				autoptr.Derive(h.data.Load(), func(name dnsname.Name) *zone.Edit { return edits[t.holder(name)] })
			}
		}
		for h, edit := range edits {
			b.add(step{h, edit.Finish()}, origin)
		}
	}
	if err := a.storeWithInfos(&b, infos); err != nil {
		return err
	}
	for h, info := range infos {
		h.owner.autoPTR = info.AutoPTR
	}
	return nil
}
