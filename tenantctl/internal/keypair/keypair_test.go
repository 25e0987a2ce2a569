package keypair_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair/keypairtest"
)

func TestOnlyACertificateForTheKeyWithItsOwnChainMatches(t *testing.T) {
	ours, theirs := keypairtest.New(t, "a"), keypairtest.New(t, "a")
	for cause, text := range map[string]string{
		"another key":     keypair.Encode(theirs.Leaf, theirs.Chain[0]),
		"chain is broken": keypair.Encode(ours.Leaf, theirs.Chain[0]),
		"no chain":        keypair.Encode(ours.Leaf),
		"no certificate":  ours.Key.PEM,
	} {
		_, err := keypair.Match(ours.Key, text)
		require.ErrorContains(t, err, cause)
	}
}

func TestAPairCoversExactlyItsNames(t *testing.T) {
	pair := keypairtest.New(t, "a", "b", "c")
	require.True(t, pair.Covers([]string{"a", "c", "b"}, nil))
	require.False(t, pair.Covers([]string{"a", "b"}, nil))
	require.False(t, pair.Covers([]string{"a", "b", "c"}, []string{"192.0.2.1"}))
}

func TestPEMIsFoundAmongTextAndIndentation(t *testing.T) {
	pair := keypairtest.New(t, "a")
	text := "Bag Attributes\n" + strings.ReplaceAll("\n"+keypair.Encode(pair.Chain[0], pair.Leaf)+pair.Key.PEM, "\n", " \n\n  ")
	key, err := keypair.ParseKey(text)
	require.NoError(t, err)
	require.Equal(t, pair.Key.PEM, key.PEM)
	leaf, err := keypair.ParseLeaf(text)
	require.NoError(t, err)
	require.Equal(t, pair.Leaf.Raw, leaf.Raw)
}

func TestAFileWithNoUsableKeySaysWhy(t *testing.T) {
	good := keypairtest.New(t, "a").Key.PEM
	for cause, text := range map[string]string{
		"no END line":    good[:80],
		"OpenSSH key":    strings.ReplaceAll(good, "PRIVATE", "OPENSSH PRIVATE"),
		"is encrypted":   strings.ReplaceAll(good, "PRIVATE", "ENCRYPTED PRIVATE"),
		"key is damaged": strings.Replace(good, "\nMI", "\nAA", 1),
		"no private key": "hello",
	} {
		_, err := keypair.ParseKey(text)
		require.ErrorContains(t, err, cause)
	}
}

func FuzzAKeyThatIsReadIsReadTheSameAgain(f *testing.F) {
	pair := keypairtest.New(f, "a")
	f.Add(pair.Key.PEM + keypair.Encode(pair.Leaf, pair.Chain[0]))
	f.Fuzz(func(t *testing.T, text string) {
		key, err := keypair.ParseKey(text)
		_, _ = keypair.Match(key, text)
		if err == nil {
			again, err := keypair.ParseKey(key.PEM)
			require.NoError(t, err)
			require.Equal(t, key.PEM, again.PEM)
		}
	})
}
