package tsig

import (
	"crypto/hmac"
	"hash"
	"sync"

	"github.com/tenantzone/tenantzone/internal/dnsname"
)

// keyedHash is an HMAC with its key set up. That costs more than hashing a message does, so the latest is kept: a request
// and its reply have one key, and so has a client's burst of updates.
type keyedHash struct {
	hash.Hash
	algorithm dnsname.Name
	secret    []byte
	// scratch is room for the caller's fields. Whatever goes through hash.Hash would otherwise be allocated.
	scratch []byte
}

var keyedHashes = sync.Pool{New: func() any { return &keyedHash{scratch: make([]byte, 0, 256)} }}

// takeHash returns an HMAC that has had no input. The algorithm must be supported. The caller gives it back with release.
func takeHash(algorithm dnsname.Name, secret []byte) *keyedHash {
	h, _ := keyedHashes.Get().(*keyedHash)
	if h.algorithm == algorithm && hmac.Equal(h.secret, secret) {
		h.Reset()
		return h
	}
	h.Hash = hmac.New(algorithms[algorithm].hash, secret)
	h.algorithm = algorithm
	h.secret = append(h.secret[:0], secret...)
	return h
}

func (h *keyedHash) release() { keyedHashes.Put(h) }
