package route53

import "github.com/aws/aws-sdk-go-v2/service/route53/types"

// The service's limits on one request. They count the records and values of DELETE and CREATE alike.
const (
	maxBatchRecords    = 1000
	maxBatchCharacters = 32000
)

type size struct{ records, characters int }

func sizeOf(set *types.ResourceRecordSet) (s size) {
	if set == nil {
		return s
	}
	for _, record := range set.ResourceRecords {
		s = s.plus(size{1, len(*record.Value)})
	}
	return s
}

func (s size) plus(other size) size {
	return size{s.records + other.records, s.characters + other.characters}
}

func (s size) fits() bool { return s.records <= maxBatchRecords && s.characters <= maxBatchCharacters }

// batch is one request, which the service makes whole or not at all.
type batch struct {
	replacements []replacement
	size         size
	// groups counts those whose last change is in this batch.
	groups int
}

func (b batch) takes(replacements ...replacement) bool {
	total := b.size
	for _, r := range replacements {
		total = total.plus(r.size)
	}
	return total.fits()
}

// changes puts every DELETE first, so that a CNAME can take the place of other records, and they its place.
func (b batch) changes() []types.Change {
	var deletes, creates []types.Change
	for _, r := range b.replacements {
		if r.was != nil {
			deletes = append(deletes, types.Change{Action: types.ChangeActionDelete, ResourceRecordSet: r.was})
		}
		if r.now != nil {
			creates = append(creates, types.Change{Action: types.ChangeActionCreate, ResourceRecordSet: r.now})
		}
	}
	return append(deletes, creates...)
}

// packer fills batches in order. It splits only a group that no batch could hold.
type packer struct {
	full []batch
	open batch
}

func (p *packer) addGroup(group []replacement) {
	if !p.open.takes(group...) {
		p.closeBatch()
	}
	for _, r := range group {
		if !p.open.takes(r) {
			p.closeBatch()
		}
		p.open.replacements = append(p.open.replacements, r)
		p.open.size = p.open.size.plus(r.size)
	}
	p.open.groups++
}

func (p *packer) closeBatch() {
	p.full = append(p.full, p.open)
	p.open = batch{}
}

func (p *packer) finish() []batch { return append(p.full, p.open) }
