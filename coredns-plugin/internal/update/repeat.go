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

// Effect is a digest of which of the request's additions z lacks. That a repeat would change nothing does not show that
// its effect stands: a CNAME may have replaced the record, and the addition would then be skipped.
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
