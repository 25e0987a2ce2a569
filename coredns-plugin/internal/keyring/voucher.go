package keyring

import (
	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/tsig"
	"github.com/tenantzone/tenantzone/coredns-plugin/internal/wire"
	"github.com/tenantzone/tenantzone/internal/voucher"
)

// AwaitsVoucherKey reports whether a request has a voucher of an engine's key that the feed has not brought.
func (k *Key) AwaitsVoucherKey(m *wire.Message) bool {
	option := m.Option(voucher.Option)
	return option != nil && !voucher.IssuedBy(option, k.voucherKey)
}

// Person returns who sent a request that this key signed, or nil unless the request proves that with a voucher.
func (k *Key) Person(m *wire.Message, sig *tsig.Signature) *history.Person {
	option := m.Option(voucher.Option)
	if option == nil {
		return nil
	}
	signed, plain := sig.Message()
	if !plain {
		return nil
	}
	key := voucher.Key{Name: k.Name(), Secret: k.spec.Secret}
	if !sig.MadeWith(key.Secret) {
		key.Secret = k.spec.PreviousSecret
	}
	return voucher.Verify(option, k.voucherKey, key, signed)
}
