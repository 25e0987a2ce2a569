package certificates

import "sync"

// keptRecent is the size of one generation of recent. Both together hold some megabytes.
const keptRecent = 4096

// recent is the certificates that were last asked for again, in DER. It needs no invalidation: a record never changes,
// only the index leads here, and a folder that is listed again has new entries. The zero recent is empty.
type recent struct {
	mu sync.Mutex
	// When young is full it becomes old, and what was not used since the last time is dropped.
	young, old map[*entry][]byte
}

// get returns nil for a certificate that is not kept. The caller must not change the bytes.
func (r *recent) get(e *entry) []byte {
	r.mu.Lock()
	der, old := r.young[e], r.old[e]
	r.mu.Unlock()
	if der == nil && old != nil {
		r.put(e, old)
		return old
	}
	return der
}

func (r *recent) put(e *entry, der []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.young == nil || len(r.young) >= keptRecent {
		r.young, r.old = map[*entry][]byte{}, r.young
	}
	r.young[e] = der
}
