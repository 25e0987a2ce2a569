package voucher_test

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/history"
	"github.com/tenantzone/tenantzone/internal/dnsname"
	"github.com/tenantzone/tenantzone/internal/voucher"
)

var (
	engine = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	public = voucher.PublicKey(engine)
	key    = voucher.Key{Name: dnsname.MustParse("tdemo"), Secret: []byte("secret")}
	alice  = history.Person{EntityID: "1234", EntityName: "alice", Operator: true}
)

func signed(t testing.TB, p history.Person) (option []byte, m voucher.Message) {
	v, err := voucher.Decode(voucher.Issue(engine, key, p).Encode())
	require.NoError(t, err)
	body := []byte("twelve bytes and then the records")
	m = voucher.Message{Raw: slices.Concat(body, v.Blank()), OriginalID: 7, SignedAt: 1800000000, Fudge: 300}
	option = v.Sign(m)
	m.Raw = slices.Concat(body, option)
	return option, m
}

func TestAVoucherHoldsForItsOwnMessageKeyAndEngineAlone(t *testing.T) {
	option, m := signed(t, alice)
	require.Equal(t, &alice, voucher.Verify(option, public, key, m))

	for name, alter := range map[string]func(*voucher.Message){
		"ID":             func(m *voucher.Message) { m.OriginalID++ },
		"time":           func(m *voucher.Message) { m.SignedAt++ },
		"fudge":          func(m *voucher.Message) { m.Fudge++ },
		"further option": func(m *voucher.Message) { m.Raw = slices.Concat(m.Raw, []byte{0, 1, 0, 0}) },
	} {
		other := m
		alter(&other)
		assert.Nil(t, voucher.Verify(option, public, key, other), name)
	}
	for i := 12; i < len(m.Raw); i++ {
		other := m
		other.Raw = slices.Clone(m.Raw)
		other.Raw[i]++
		assert.Nil(t, voucher.Verify(other.Raw[len(m.Raw)-len(option):], public, key, other), "byte %d", i)
	}
	assert.Nil(t, voucher.Verify(option, public, voucher.Key{Name: key.Name, Secret: []byte("rotated")}, m))
	assert.Nil(t, voucher.Verify(option, public, voucher.Key{Name: dnsname.MustParse("other"), Secret: key.Secret}, m))
	assert.Nil(t, voucher.Verify(option, nil, key, m))
}

func TestALongNameIsCutBetweenCharacters(t *testing.T) {
	option, m := signed(t, history.Person{EntityName: "a" + strings.Repeat("é", 500)})
	assert.Equal(t, "a"+strings.Repeat("é", voucher.MaxText/2-1), voucher.Verify(option, public, key, m).EntityName)
}

func FuzzOnlyTheSignedOptionVerifies(f *testing.F) {
	good, m := signed(f, alice)
	body := m.Raw[:len(m.Raw)-len(good)]
	f.Add(good)
	f.Add(good[:140])
	f.Fuzz(func(t *testing.T, option []byte) {
		_, _ = voucher.Decode(string(option))
		other := m
		other.Raw = slices.Concat(body, option)
		assert.Equal(t, bytes.Equal(option, good), voucher.Verify(option, public, key, other) != nil)
	})
}
