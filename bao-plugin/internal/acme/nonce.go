package acme

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"sync"
)

// nonceWindow is how many later nonces it takes to end an unused one. At a bit each, they cost 1 MiB.
const nonceWindow = 1 << 23

// Nonces gives out nonces, and takes each back once (RFC 8555 section 6.5). A nonce is an encrypted count, so memory
// stays the same however many are asked for. Those of another Nonces are unknown. The zero Nonces is ready for
// concurrent use.
type Nonces struct {
	mu     sync.Mutex
	cipher cipher.Block // Nil before the first nonce.
	next   uint64
	unused []uint64 // A ring of bits, by count.
}

// New returns a nonce.
func (n *Nonces) New() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cipher == nil {
		var key [32]byte
		_, _ = rand.Read(key[:])            // It never fails.
		n.cipher, _ = aes.NewCipher(key[:]) // The size is right.
		n.unused = make([]uint64, nonceWindow/64)
	}
	word, bit := n.place(n.next)
	*word |= bit
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint64(block[8:], n.next)
	n.next++
	n.cipher.Encrypt(block[:], block[:])
	return base64url.EncodeToString(block[:])
}

// Redeem uses a nonce up.
func (n *Nonces) Redeem(nonce string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if block, err := base64url.DecodeString(nonce); err == nil && len(block) == aes.BlockSize && n.cipher != nil {
		n.cipher.Decrypt(block, block)
		count := binary.BigEndian.Uint64(block[8:])
		word, bit := n.place(count)
		if binary.BigEndian.Uint64(block) == 0 && count < n.next && n.next-count <= nonceWindow && *word&bit != 0 {
			*word &^= bit
			return nil
		}
	}
	return BadNonce.Because("the nonce is missing, used, or from before a restart or failover: send the request again with the one " +
		"in this answer's Replay-Nonce header; if it has none, the operator must add that to the mount's allowed_response_headers")
}

func (n *Nonces) place(count uint64) (word *uint64, bit uint64) {
	return &n.unused[count%nonceWindow/64], 1 << (count % 64)
}
