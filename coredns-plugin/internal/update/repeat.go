package update

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/zone"
)

// Again returns what a repeat of the request is judged by: its changes without the prerequisites, which the first
// copy may itself have made false. A request that has only prerequisites stays as it is.
func (r *Request) Again() *Request {
	if len(r.changes) == 0 {
		return r
	}
	return &Request{changes: r.changes}
}

// Effect is a digest of which of the request's additions z lacks. It shows whether the first copy's records are still
// there. Finding that a repeat changes nothing would not show that: if a CNAME has replaced the record since, the
// addition is skipped, and also changes nothing.
func (r *Request) Effect(z *zone.Zone) (digest uint32) {
	edit := z.Edit()
	for i, c := range r.changes {
		if c.form != add || z.InHead(c.Owner, c.Type) {
			continue
		}
		if _, present := edit.At(c.Owner).Find(c.Type, c.Data); !present {
			digest = crc32.Update(digest, crc32.IEEETable, binary.BigEndian.AppendUint32(nil, uint32(i)))
		}
	}
	return digest
}
